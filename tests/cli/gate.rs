use serde_json::{Value, json};

use crate::support::{Project, passing};

#[track_caller]
fn assert_rule(project: &Project, keys: &str, code: i32, state: &str, reasons: &[&str]) {
    let verdict = project.rule(keys).run("gate latest --json").exits(code).document();
    let rule = &verdict["decisions"][0];
    assert_eq!((&rule["state"], &rule["reasons"]), (&json!(state), &json!(reasons)), "{keys}");
    assert_eq!(verdict["exit_code"], code);
}

const UNDECIDED: &str = "INSUFFICIENT_EVIDENCE";

#[test]
fn each_kind_of_rule_passes_fails_and_waits() {
    let project = Project::scoring(13, 5, 0);
    project.run("run").says("72.2% │ [46.5%, 90.4%] │ 13 / 18 observed · 0 missing · 0 excluded");
    for (keys, code, state, reason) in [
        // The bounds are 0.46520 and 0.90305: rules read them unrounded.
        ("min: 0.4651", 0, "PASS", "lower_bound_meets_minimum"),
        ("min: 0.4653", 3, UNDECIDED, "interval_overlaps_threshold"),
        ("min: 0.9031", 1, "FAIL", "upper_bound_below_minimum"),
        ("max: 0.9031", 0, "PASS", "upper_bound_meets_maximum"),
        ("max: 0.9030", 3, UNDECIDED, "interval_overlaps_threshold"),
        ("max: 0.4651", 1, "FAIL", "lower_bound_above_maximum"),
        ("max_failures: 5, kind: observed_count", 0, "PASS", "observed_failures_within_limit"),
        ("max_failures: 4", 1, "FAIL", "observed_failures_exceed_limit"),
        ("min: 0.1, requires_manual_review: true", 4, "MANUAL_REVIEW", "policy_requires_review"),
    ] {
        assert_rule(&project, keys, code, state, &[reason]);
    }
}

#[test]
fn missing_cases_count_at_their_worst() {
    let project = Project::scoring(88, 12, 3);
    project.run("run").says("88.0% │ [77.1%, 93.9%] │ 88 / 100 observed · 3 missing");
    for (keys, code, state, reason) in [
        ("min: 0.78", 3, UNDECIDED, "interval_overlaps_threshold"),
        ("max_failures: 14", 3, UNDECIDED, "missing_could_change_outcome"),
        ("max_failures: 15", 0, "PASS", "observed_failures_within_limit"),
        ("min: 0.5, max_missing_fraction: 0.03", 0, "PASS", "lower_bound_meets_minimum"),
        ("min: 0.5, max_missing_fraction: 0.02", 3, UNDECIDED, "missingness_exceeds_policy"),
    ] {
        assert_rule(&project, keys, code, state, &[reason]);
    }
    project.evaluator("on_execution_error: fail").run("run").says("88 / 103 observed · 0 missing");
}

#[test]
fn too_little_evidence_blocks_whatever_block_on_says() {
    let project = Project::scoring(0, 0, 4);
    project.run("run").exits(3);
    for (keys, code) in
        [("min: 0", 3), ("max_failures: 9", 3), ("min: 0, requires_manual_review: true", 4)]
    {
        let gate = project.rule(keys).policy("block_on: [FAIL]").run("gate latest --json");
        assert_eq!(gate.exits(code).document()["reasons"], json!(["missing_evidence"]));
    }
}

#[test]
fn the_policys_switches() {
    let project = Project::scoring(13, 5, 0);
    project.run("run");
    for (keys, switches, code, line) in [
        (
            "min: 0.7",
            "block_on: [FAIL]\nwarn_on: [INSUFFICIENT_EVIDENCE]",
            0,
            "Gate: WARN (exit 0)",
        ),
        ("min: 0.7", "block_on: [FAIL]", 0, "Gate: ALLOW (exit 0)"),
        ("min: 0.95", "block_on: [FAIL]", 1, "Gate: BLOCK (exit 1)"),
        ("min: 0.4", "require_approval: true", 6, "Gate: BLOCK (exit 6), approval_required"),
        ("min: 0.7", "require_approval: true", 3, "Gate: BLOCK (exit 3)\n"),
        ("min: 0.5", "confidence_level: 0.8", 0, "Gate: ALLOW"),
        ("min: 0.4", "confidence_level: 0.99", 3, "Gate: BLOCK"),
    ] {
        project.rule(keys).policy(switches).run("gate latest").exits(code).says(line);
    }
}

#[test]
fn a_failure_outranks_a_review_which_outranks_too_few_cases() {
    let project = Project::scoring(13, 5, 0);
    project.rule("min: 0.7").run("run").exits(3);
    project.policy("  - {id: signed, metric: exact_label, min: 0.1, requires_manual_review: true}");
    project.run("run").exits(4);
    project.policy("  - {id: strict, metric: exact_label, min: 0.95}").run("run").exits(1);
}

#[test]
fn a_group_counts_as_one_draw_and_cases_in_time_order_get_no_interval() {
    let project = |key: &str| {
        let mut cases = passing(30, json!({}));
        cases.iter_mut().for_each(|case| case[key] = json!(1));
        Project::new(&cases)
    };
    let grouped = project("group_id");
    grouped.run("run").exits(3).says("[2.5%, 100.0%]").says("add cases from new groups");
    grouped.policy("min_clusters: 10").run("gate latest").exits(3).says("insufficient_clusters");

    let ordered = project("time_order");
    ordered.run("run").exits(4);
    assert_eq!(
        ordered.run("inspect latest --json").document()["metrics"][0]["interval"],
        Value::Null
    );
    assert_rule(&ordered, "min: 0.5", 4, "MANUAL_REVIEW", &["unsupported_dependence_structure"]);
}

#[test]
fn gate_says_whether_the_run_is_of_the_project_as_it_is() {
    let project = Project::scoring(10, 0, 0);
    project.run("run");
    let evidence = || project.run("gate latest --json").exits(0).document()["evidence"].clone();
    project.setting("concurrency: {system: 1}");
    assert_eq!(evidence(), "current");

    project.system("version: '2'").evaluator("strip: false").cases(&passing(3, json!({})));
    assert_eq!(evidence(), "stale");
    project
        .run("gate latest")
        .says("changed since this run: the system, the dataset, the evaluators.");

    std::fs::remove_file(project.path("system.wasm")).unwrap();
    assert_eq!(evidence(), Value::Null);
}

#[test]
fn a_project_file_that_the_python_tool_wrote_is_read() {
    let project = Project::scoring(10, 0, 0);
    project.setting("export_key: {fingerprint: 'sha256:00', keyed: [raw_inputs]}\negress: []\nreplicates: 1\nslices: []");
    project.policy("require_validated_evaluators: true\nminimum_evaluator_agreement: 0.70");
    project.policy("maximum_evaluator_bias: 0.35\nallow_approximate_methods: true\nwarn_on: []");
    project.run("run").exits(0);
}

#[test]
fn a_whole_run_that_decides_nothing_is_no_green_check() {
    let project = Project::scoring(3, 0, 0);
    std::fs::remove_file(project.path("release.yaml")).unwrap();
    for (flags, code) in [
        ("--junit j.xml", 3),
        ("--summary markdown", 3),
        ("--html r.html", 0),
        ("--limit 1 --junit j.xml", 0),
    ] {
        project.run(&format!("run {flags}")).exits(code);
    }
}

#[test]
fn a_baseline_that_was_run_with_a_limit_does_not_turn_the_gate_off() {
    let project = Project::scoring(0, 20, 0);
    project.run("run --limit 50").exits(0);
    project.run("run --baseline latest").exits(1);
}

#[test]
fn errors_cannot_be_counted_as_failures_where_fewer_passes_are_better() {
    let project = Project::scoring(0, 0, 40);
    project.evaluator("on_execution_error: fail");
    for keys in [
        "max: 0.1",
        "kind: superiority, direction: max",
        "kind: non_inferiority, margin: 0.1, direction: max",
    ] {
        project.rule(keys).refuses(&["release.yaml:2", "errors would help this rule to pass"]);
    }
    project.rule("min: 0.5").run("run --html report.html").exits(1);
    let page = project.read("report.html");
    assert!(page.contains(r#""status":"failed""#) && !page.contains(r#""status":"missing""#));
}

#[test]
fn no_check_in_ci_is_green_if_nothing_was_decided() {
    let project = Project::scoring(20, 0, 0);
    project.rule("kind: superiority").run("run").exits(0);
    project.run("gate latest --junit a.xml").exits(3);
    project.rule("min: 0.5").run("run").exits(0);
    project.run("compare latest latest~1 --summary markdown").exits(3);
    project.run("compare latest latest~1").exits(0);
}
