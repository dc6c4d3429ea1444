//! Checking a judge against people.

use serde_json::json;

use crate::rubric::keys;
use crate::support::server::completion;
use crate::support::{Project, Server, answering, passing};

/// A judge that passes all of 20 answers, and the sheet of them.
fn exported() -> (Project, Server) {
    let server = Server::start(|_| completion(r#"{"pass": true}"#));
    let mut cases = passing(18, json!({}));
    cases.extend(["=1+1", "007é"].map(|id| answering(id, json!({}))));
    let project = Project::new(&cases).trusted();
    project
        .first_evaluator(&keys(&server))
        .write("release.yaml", "rules: [{id: floor, metric: kind, min: 0.5}]\n");
    project.run("run").exits(3).says("evaluator_not_validated").says("oloproof labels export");
    project.run("labels export latest --criterion kind").exits(0).says("Wrote 20 answers");
    (project, server)
}

/// The sheet's rows, with a label for each.
fn filled(project: &Project, label: impl Fn(usize) -> &'static str) -> Vec<Vec<String>> {
    let mut reader = csv::Reader::from_path(project.path("labels.csv")).unwrap();
    let mut rows: Vec<Vec<String>> =
        vec![reader.headers().unwrap().iter().map(Into::into).collect()];
    rows.extend(reader.deserialize().map(Result::unwrap));
    rows[1..].iter_mut().enumerate().for_each(|(index, row)| row[5] = label(index).into());
    rows
}

fn saved(rows: &[Vec<String>], delimiter: u8) -> String {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn import(project: &Project, label: impl Fn(usize) -> &'static str) -> crate::support::Output {
    project
        .write("done.csv", saved(&filled(project, label), b','))
        .run("labels import done.csv --by QA")
}

#[test]
fn validation_opens_the_gate_until_the_judge_changes_or_is_retired() {
    let (project, _server) = exported();
    project.run("evaluators validate kind --by QA").exits(2).says("no labelled answer");
    import(&project, |_| "pass").exits(0).says("Recorded 20 labels");
    project.run("gate latest").exits(3);
    project
        .run("evaluators validate kind --by QA")
        .exits(0)
        .says("kind: validated")
        .says("100.0% [83.1%, 100.0%]");
    project.run("gate latest").exits(0);
    project
        .policy("minimum_evaluator_agreement: 0.9")
        .run("gate latest")
        .exits(3)
        .says("evaluator_below_policy_bar");
    project.edit("release.yaml", "0.9", "0.7");

    for (old, new) in [("Be kind", "Be nice"), ("model: small", "model: large")] {
        project.edit("oloproof.yaml", old, new).run("run").exits(3).says("evaluator_not_validated");
        // The answers are the same, so their labels can check the new judge.
        project
            .run("evaluators list")
            .says("kind: unvalidated")
            .says("20 labels")
            .says("exact_label: deterministic");
        project.edit("oloproof.yaml", new, old).run("run").exits(0);
    }
    import(&project, |_| "fail").exits(0);
    project.run("gate latest").exits(3).says("evaluator_below_policy_bar");
    project.run("evaluators retire kind --by QA --reason drift").exits(0);
    project.run("gate latest").exits(4).says("evaluator_retired");
}

#[test]
fn a_judge_that_people_disagree_with_is_refused() {
    let (project, _server) = exported();
    import(&project, |row| if row < 5 { "fail" } else { "pass" }).exits(0);
    let judge = project.run("evaluators validate kind --by QA --json").exits(2).document();
    assert_eq!(
        json!([
            judge["status"],
            judge["agreement"]["estimate"],
            judge["bias"]["estimate"],
            judge["kappa"]
        ]),
        json!(["refused", 0.75, 0.25, 0.0])
    );
    project.run("gate latest").exits(3);
}

#[test]
fn the_sheet_is_inert_and_is_read_as_spreadsheets_save_it() {
    let (project, _server) = exported();
    assert!(project.read("labels.csv").contains("\"'=1+1\""));
    project.run("labels export latest --criterion kind").exits(2).says("never overwritten");

    let mut rows = filled(&project, |row| ["TRUE", " Pass", "0", ""][row % 4]);
    rows[1..].iter_mut().for_each(|row| row[0] = "7".into());
    rows[1..].reverse();
    let utf16 = format!("\u{feff}{}", saved(&rows, b'\t'))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin1 = format!("Étiquettes;;\r\n{};;;\r\n", saved(&rows, b';'))
        .chars()
        .map(|letter| letter as u8)
        .collect();
    for contents in [saved(&rows, b',').into_bytes(), utf16, latin1] {
        project
            .write("done.csv", contents)
            .run("labels import done.csv --by QA")
            .exits(0)
            .says("15 labels; 5 rows left blank");
    }
    assert_eq!(
        project.run("evaluators list kind --json").document()["counts"],
        json!({"both_pass": 10, "only_judge": 5, "only_human": 0, "both_fail": 0})
    );
}

#[test]
fn a_bad_row_is_named_and_nothing_is_recorded() {
    let (project, _server) = exported();
    import(&project, |row| if row == 9 { "maybe" } else { "pass" })
        .exits(2)
        .says("done.csv, row 11")
        .says("maybe");
    import(&project, |_| "").exits(2).says("no row has a label");
    let mut rows = filled(&project, |_| "pass");
    rows[20][7] += "999";
    project
        .write("done.csv", saved(&rows, b','))
        .run("labels import done.csv --by QA")
        .exits(2)
        .says("done.csv, row 21");
    project.run("evaluators list kind").says("0 labels");
}
