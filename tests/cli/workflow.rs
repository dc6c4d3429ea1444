//! `init --ci github`, and comparing with another checkout.

use serde_json::{Value, json};

use crate::support::{Project, passing};

const WORKFLOW: &str = ".github/workflows/oloproof.yml";

#[test]
fn the_gate_step_compares_with_the_base_branch_on_the_new_cases_and_keeps_the_cache() {
    let project = Project::new(&passing(1, json!({})));
    project
        .shell("mkdir -p 'candidate/my evals' candidate/.git; mv *.* 'candidate/my evals'")
        .exits(0);
    project.shell("oloproof init 'candidate/my evals' --ci github").exits(0);
    project.shell("oloproof init 'candidate/my evals' --ci github").exits(2).says("in the way");
    let file = |name| format!("candidate/my evals/{name}");
    project.edit(&file("oloproof.yaml"), "field: label", "field: found, value: new");
    project.write(
        &file("oloproof.yaml"),
        project.read(&file("oloproof.yaml")) + "  env: {AGE: old}\n",
    );
    project.shell("cp -r candidate baseline").exits(0);

    let cases = passing(20, json!({"mode": "env", "with": "AGE"}));
    project.write(
        &file("cases.jsonl"),
        cases.iter().map(|case| format!("{case}\n")).collect::<String>(),
    );
    project.edit(&file("oloproof.yaml"), "AGE: old", "AGE: new");
    project.edit(&file("oloproof.yaml"), "exact_label", "is_new");
    project
        .write(&file("release.yaml"), "rules: [{id: better, metric: is_new, kind: superiority}]");

    let workflow: Value =
        serde_yaml::from_str(&project.read(&format!("candidate/{WORKFLOW}"))).unwrap();
    let steps = workflow["jobs"]["gate"]["steps"].as_array().unwrap();
    let gate = steps.iter().find(|step| step["name"] == "Gate").unwrap();
    let mut project = project.with_variable("GITHUB_STEP_SUMMARY", "summary.md");
    for (name, value) in
        [&workflow["env"], &gate["env"]].into_iter().flat_map(|map| map.as_object().unwrap())
    {
        project = project.with_variable(name, value.as_str().unwrap());
    }
    let step = || project.shell(gate["run"].as_str().unwrap());
    step().exits(0).says("with 0 of 20 answers from the cache");
    assert!(project.read("summary.md").contains("`is_new`: 20 cases fixed"));
    assert!(project.path("report.html").exists() && project.path("junit.xml").exists());
    step().exits(0).says("with 20 of 20 answers from the cache").says("execution 20 hit");
    project.edit(&file("oloproof.yaml"), "AGE: new", "AGE: worse");
    step().exits(3);
}

#[test]
fn two_checkouts_of_a_native_app_do_not_share_answers() {
    let project = Project::python("def answer(case): return {'label': 'no'}").trusted();
    project.system("native: true").shell("cp -r . ../base").exits(0);
    project.write("app.py", "def answer(case): return {'label': 'yes'}");
    for _ in 0..2 {
        project.run("run --baseline-config ../base/oloproof.yaml").exits(0).says("1 case fixed");
    }
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflows_pass_actionlint() {
    for (example, words) in [
        ("ticket_router", "run"),
        ("prompt_rubric", "secrets."),
        ("order_parser", "oloproof build"),
    ] {
        let project = Project::copy_of(&format!("examples/{example}")).with_toolchains();
        project.run("init --ci github").exits(0);
        assert!(project.read(WORKFLOW).contains(words));
        project.shell(&format!("actionlint {WORKFLOW}")).exits(0);
    }
}
