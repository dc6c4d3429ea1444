//! Checking a judge against people.

use std::collections::BTreeMap;

use serde_json::json;

use crate::rubric::keys;
use crate::support::server::completion;
use crate::support::{Output, Project, Server, answering, passing};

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

fn import(project: &Project, label: impl Fn(usize) -> &'static str) -> Output {
    project
        .write("done.csv", saved(&filled(project, label), b','))
        .run("labels import done.csv --by QA")
}

/// 200 answers, of which 20 are rude. The judge catches all but those of the cases 0 and 10, unless
/// its rubric is "Be lax". People have labelled all of them.
fn labelled() -> (Project, Server) {
    let server = Server::start(|request| {
        let is_caught = request.body.contains("rude") && !request.body.contains("Be lax");
        let is_missed =
            ["0", "10"].iter().any(|id| request.body.contains(&format!(r#"nonce\":\"{id}\""#)));
        completion(
            &json!({"pass": !is_caught || is_missed, "rationale": "So it seems."}).to_string(),
        )
    });
    let mut cases = passing(200, json!({}));
    cases.iter_mut().step_by(10).for_each(|case| case["input"]["tone"] = json!("rude"));
    let project = Project::new(&cases).trusted();
    project
        .first_evaluator(&keys(&server))
        .write("release.yaml", "rules: [{id: floor, metric: kind, min: 0.75}]\n");
    project.run("run").exits(3);
    project.run("evaluators validate kind").exits(2).says("no labelled answer");
    project.run("labels export latest --criterion kind --sample 200").exits(0);
    label_as(&project, "QA", |row| !row[1].contains("rude"));
    (project, server)
}

fn label_as(project: &Project, person: &str, passes: impl Fn(&[String]) -> bool) {
    let mut rows = filled(project, |_| "");
    rows[1..].iter_mut().for_each(|row| row[5] = passes(row).to_string());
    let import = format!("labels import done.csv --by {person}");
    project.write("done.csv", saved(&rows, b',')).run(&import).exits(0).says("labels/kind.jsonl");
}

fn forget_the_store(project: &Project) {
    std::fs::remove_dir_all(project.path(".oloproof")).unwrap();
}

#[test]
fn a_rule_reads_the_interval_widened_for_the_judges_errors() {
    let (project, _server) = labelled();
    project
        .run("evaluators validate kind")
        .exits(0)
        .says("kind: validated")
        .says("it caught 18 of the 20 that people failed")
        .says("10: QA failed it; the judge passed it: So it seems.");
    let words = "the judge caught 18 of 20 failures, so the true rate may be as low as 82.4%";
    project.run("gate latest").exits(0).says(words);
    project
        .run("run")
        .exits(0)
        .says(words)
        .says("kind │ 91.0% │ [86.1%, 94.6%]")
        .says("kind, corrected │ 90.0% │ [82.4%, 95.1%]");
    project.run("gate latest --summary markdown").says("`kind`, corrected").says("caught 18 of 20");
    project.run("report latest --html page.html").exits(0);
    assert!(project.read("page.html").contains("kind, corrected"));

    // The judged interval alone would meet this floor.
    project.edit("release.yaml", "0.75", "0.85");
    let run = project.run("gate latest --json").exits(3).document();
    let metric = &project.run("inspect latest --json").document()["metrics"][0];
    assert_eq!(run["decisions"][0]["interval"]["lower"], metric["corrected"]["lower"]);
    assert!(metric["interval"]["lower"].as_f64() > Some(0.85), "{metric}");
    let plan = project.run("plan latest --json").exits(0).document();
    assert_eq!(plan["undecided"][0]["helps_more"], "cases", "{plan}");
    project
        .edit("release.yaml", "0.85", "0.88")
        .run("plan latest")
        .says("needs both more cases and more labels");
    project.edit("release.yaml", "min: 0.88", "max_failures: 30");
    project.run("gate latest").exits(0).says("about the judge's verdicts");
}

#[test]
fn plan_asks_for_labels_when_there_are_few() {
    let (project, _server) = labelled();
    let labels = project.read("labels/kind.jsonl");
    let (bad, good): (Vec<&str>, Vec<&str>) = labels.lines().partition(|row| row.contains("rude"));
    project.write("labels/kind.jsonl", [&bad[..5], &good[..40]].concat().join("\n"));
    project.edit("release.yaml", "0.75", "0.83");
    project.run("plan latest").exits(0).says("labels would help more than cases");
}

#[test]
fn a_comparison_is_widened_too() {
    let (project, _server) = labelled();
    project.edit("release.yaml", "min: 0.75", "kind: non_inferiority, margin: 0.02");
    let output = project
        .run("run --baseline latest")
        .exits(3)
        .says("the true difference may be anywhere in");
    output.says("[-1.9, +1.9]").says("[-2.3, +2.3] points").says("kind, corrected");
}

#[test]
fn a_fresh_clone_reaches_the_same_gate_and_an_edited_judge_is_checked_again() {
    let (project, server) = labelled();
    let decided =
        |output: Output| output.exits(0).events("run_decided")[0]["verdict"]["decisions"].take();
    let before = decided(project.run("run --json"));
    forget_the_store(&project);
    project.run("evaluators list kind").says("unvalidated").says("not been run on 200");
    let asked = server.requests().len();
    assert_eq!(decided(project.run("run --json")), before);
    // Each of the run's answers and each labelled answer is judged once.
    assert_eq!(server.requests().len() - asked, 400);

    forget_the_store(&project);
    project.run("run --shard 1/2").exits(0);
    project.run("run --shard 2/2").exits(0);
    project.run("merge").exits(0).says("caught 18 of 20");

    project
        .edit("oloproof.yaml", "Be kind", "Be lax")
        .run("run")
        .exits(3)
        .says("evaluator_below_policy_bar");
    project
        .run("evaluators validate kind")
        .exits(2)
        .says("not shown to tell good answers from bad");
    project.edit("oloproof.yaml", "Be lax", "Be kind").run("run").exits(0);
    project.policy("minimum_evaluator_agreement: 0.99").run("gate latest").exits(3);
}

#[test]
fn a_retirement_travels_with_the_project() {
    let (project, _server) = labelled();
    project.run("evaluators retire kind --by QA --reason drift").exits(0);
    forget_the_store(&project);
    project.run("run").exits(4).says("evaluator_retired");
    project.run("evaluators validate kind").exits(0);
    project.run("gate latest").exits(0);
}

#[test]
fn each_persons_label_is_kept_and_a_dispute_counts_against_the_judge() {
    let (project, _server) = labelled();
    let counts = || project.run("evaluators list kind --json").document()["counts"].take();
    label_as(&project, "Support", |row| !row[1].contains("rude") && row[0] != "1");
    assert_eq!(project.read("labels/kind.jsonl").lines().count(), 400);
    assert_eq!(
        counts(),
        json!({"both_pass": 179, "only_judge": 3, "only_human": 0, "both_fail": 18})
    );
    project
        .run("evaluators list kind")
        .says("1: QA passed it; Support failed it; the judge passed it");
    label_as(&project, "Support", |row| !row[1].contains("rude"));
    assert_eq!(counts()["only_judge"], 2);
}

#[test]
fn labels_are_checked_before_any_call_and_hidden_from_guests() {
    let (project, server) = labelled();
    let (labels, asked) = (project.read("labels/kind.jsonl"), server.requests().len());
    project.write("labels/kind.jsonl", labels.replacen("\"passed\"", "\"pased\"", 1));
    project.run("run --no-cache").exits(2).says("labels/kind.jsonl:1").says("pased");
    assert_eq!(server.requests().len(), asked);
    project.write("labels/kind.jsonl", labels).system("files: [labels]");
    project.run("run").exits(2).says("never shown to a guest");
}

#[test]
fn the_sheet_shows_all_that_the_judge_saw() {
    let server = Server::start(|_| completion(r#"{"pass": true}"#));
    let passage = format!("{}The end.", "word ".repeat(4000));
    let context = json!({"items": [{"doc_id": "d", "text": passage}]});
    let project =
        Project::new(&[json!({"id": "a", "input": "Why?", "expected": {"label": "yes"}})])
            .trusted();
    project.write(
        "answers.jsonl",
        json!({"id": "a", "output": "Because.", "shown": context}).to_string(),
    );
    project
        .answered_by("recorded: {path: answers.jsonl, artifacts: {context/v1: shown}}")
        .first_evaluator(&keys(&server));
    project.run("run");
    project.run("labels export latest --criterion kind").exits(0);
    let mut sheet = csv::Reader::from_path(project.path("labels.csv")).unwrap();
    let row: BTreeMap<String, String> = sheet.deserialize().next().unwrap().unwrap();
    assert_eq!(row["context"].clone() + &row["context (2)"], passage);
}

#[test]
fn clean_keeps_the_answers_of_a_sheet_and_the_newest_whole_run() {
    let (project, _server) = exported();
    project.run("run --no-cache");
    let whole = project.run("runs --json").lines()[0]["run_id"].take();
    for _ in 0..3 {
        project.run("run --case 1");
    }
    project.run("clean --keep 1 --yes").exits(0).says("2 runs");
    project.run(&format!("inspect {}", whole.as_str().unwrap())).exits(0);
    import(&project, |_| "pass").exits(0).says("Recorded 20 labels");
}

#[test]
fn a_judge_that_passes_everything_is_refused() {
    for failures in [0, 3] {
        let (project, _server) = exported();
        import(&project, |row| if row < failures { "fail" } else { "pass" }).exits(0);
        project.run("evaluators validate kind").exits(2).says("Label more bad answers");
        project.run("run").exits(3);
    }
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

#[test]
fn a_label_that_could_not_be_read_back_is_not_written() {
    let deep = (0..99).fold(json!(1), |inner, _| json!([inner]));
    let server = Server::start(move |_| crate::support::Reply::json(200, json!({"label": deep})));
    let project = crate::http_system::project(&server, "", &passing(1, json!({})));
    project.run("run");
    project.run("labels export latest --criterion exact_label").exits(0);
    import(&project, |_| "fail").exits(2).says("nested more than 100 deep");
    project.run("evaluators list").exits(0);
}

#[cfg(unix)]
#[test]
fn a_signal_stops_a_validation_as_it_stops_a_run() {
    use rustix::process::{Pid, Signal, kill_process};
    let (project, first) = exported();
    import(&project, |_| "pass").exits(0);
    let server =
        Server::start(|_| crate::support::Reply::Endless(1, std::time::Duration::from_millis(50)));
    project.edit("oloproof.yaml", &first.origin, &server.origin);
    let mut validation = project.command("evaluators validate kind").spawn().unwrap();
    while server.requests().is_empty() {
        assert!(validation.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&validation), Signal::TERM).unwrap();
    Output::from(validation.wait_with_output().unwrap()).exits(5);
}
