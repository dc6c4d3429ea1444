//! Parts of a suite, and the confusion table.

use serde_json::json;

use crate::support::{Project, passing};

#[test]
fn a_part_of_the_suite_decides_nothing_and_fills_the_cache() {
    let mut cases = passing(30, json!({}));
    cases
        .iter_mut()
        .enumerate()
        .for_each(|(index, case)| case["metadata"] = json!({"third": index % 3}));
    let project = Project::new(&cases);
    project.policy("block_on_partial_run: false");
    for (part, calls) in
        [("--case 7 --case 8", 2), ("--where metadata.third=0 --limit 4", 4), ("--limit 20", 14)]
    {
        let run = project
            .run(&format!("run --json {part}"))
            .exits(0)
            .says("only a part of the suite")
            .never_says("ALLOW");
        assert_eq!(run.calls(), calls);
        project.run("gate latest").exits(5).never_says("ALLOW");
    }
    assert_eq!(project.run("run --json").exits(0).says("ALLOW").calls(), 10);
    project.run("run --case 7 --case 77").exits(2).says("no case `77`");
    project.run("run --where metadata.third=9").exits(2).says("no case matches");
    project.run("run --where third=1").exits(2).says("metadata.KEY=VALUE");
}

#[test]
fn the_confusion_table_has_each_classs_precision_and_recall() {
    let pairs =
        [("cat", "cat"), ("cat", " Cat"), ("cat", "dog"), ("dog", "dog"), ("dog", "\u{1b}cow")];
    let case = |(id, (expected, given))| json!({"id": id, "input": {"label": given}, "expected": {"label": expected}});
    let mut cases: Vec<_> = pairs.into_iter().enumerate().map(case).collect();
    cases.push(json!({"id": "lost", "input": {"mode": "fail"}, "expected": {"label": "cat"}}));
    let project = Project::new(&cases);
    project.evaluator("casefold: true").run("run");
    (project.run("inspect latest --confusion exact_label").exits(0))
        .says("cat │ 3 │ 100.0% │ 66.7% │ dog (1)")
        .says("dog │ 2 │ 50.0% │ 50.0%")
        .says("│ dog │ 0 │ 1 │ 1 │")
        .says("1 missing answer")
        .never_says("\u{1b}");
    project.run("inspect latest --confusion exact").exits(2);
}
