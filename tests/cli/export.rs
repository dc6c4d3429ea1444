use serde_json::{Value, json};

use crate::support::{Project, answering, passing};

fn mixed() -> Project {
    let mut cases = passing(4, json!({}));
    cases[0] = answering(0, json!({"mode": "artifact", "with": "note/v1"}));
    cases[1]["expected"]["label"] = json!("no");
    cases[2] = answering("=1+1", json!({"mode": "fail", "with": "@SUM(A1)\u{1b}\nnext"}));
    cases[3]["expected"] = Value::Null;
    let project = Project::new(&cases);
    project.run("run").exits(3);
    project
}

#[test]
fn a_bundle_has_the_run_and_every_case() {
    let project = mixed();
    let folder = project.run("export latest").exits(0).stdout;
    let read = |name| project.read(&format!("{}/{name}", folder.trim()));
    let run: Value = serde_json::from_str(&read("run.json")).unwrap();
    assert!(
        folder
            .trim()
            .ends_with(&format!(".oloproof/bundles/{}", run["run"]["id"].as_str().unwrap()))
    );
    assert_eq!(
        (&run["run"]["gate"]["exit_code"], &run["run"]["metrics"][0]["estimate"]),
        (&json!(3), &json!(0.5))
    );
    assert_eq!(run["suite"]["scenarios"][2]["id"], "=1+1");

    let cases: Vec<Value> =
        read("cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [passed, failed, erred, excluded] = &cases[..] else { panic!("{cases:?}") };
    assert_eq!(passed["artifacts"], json!({"note/v1": [{"attempt": 1}]}));
    assert_eq!(passed["execution"]["output"]["label"], "yes");
    assert_eq!(failed["judgments"]["exact_label"]["outcome"]["passed"], false);
    assert_eq!(
        (&erred["execution"]["error"]["message"], &erred["judgments"]),
        (&json!("@SUM(A1)\u{1b}\nnext"), &json!({}))
    );
    assert_eq!(excluded["judgments"]["exact_label"]["not_applicable_reason"], "no_expected");
    project.run("export latest").exits(0);
}

#[test]
fn a_table_has_a_row_for_each_case_and_no_formula() {
    let project = mixed();
    for _ in 0..2 {
        project.run("export latest --csv out.csv").exits(0);
    }
    let mut table = csv::Reader::from_path(project.path("out.csv")).unwrap();
    let rows: Vec<std::collections::HashMap<String, String>> =
        table.deserialize().map(Result::unwrap).collect();
    let column = |name: &str| rows.iter().map(|row| row[name].as_str()).collect::<Vec<_>>();
    assert_eq!(column("scenario_id"), ["0", "1", "'=1+1", "3"]);
    assert_eq!(column("exact_label.result"), ["passed", "failed", "no_answer", "excluded"]);
    assert_eq!(column("error")[2], "'@SUM(A1)\\u001b\nnext");
}

#[test]
fn a_comparison_is_exported_with_its_verdict_or_both_sides() {
    let project = mixed();
    project.rule("kind: superiority").run("run");
    let id =
        project.run("compare latest latest~1 --json").document()["id"].as_str().unwrap().to_owned();
    project.run(&format!("export {id} --output bundle")).exits(0);
    let bundle: Value = serde_json::from_str(&project.read("bundle/comparison.json")).unwrap();
    assert_eq!(
        (&bundle["comparison"]["id"], &bundle["comparison"]["gate"]["exit_code"]),
        (&json!(id), &json!(3))
    );
    project.run(&format!("export {id} --csv out.csv")).exits(0);
    assert_eq!(csv::Reader::from_path(project.path("out.csv")).unwrap().records().count(), 8);
}
