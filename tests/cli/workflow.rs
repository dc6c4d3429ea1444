//! `init --ci github`, and comparing with another checkout.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Server, passing};

const WORKFLOW: &str = ".github/workflows/oloproof.yml";

/// The script of the workflow's step "Gate", and the project with that step's variables.
fn gate_step(project: Project) -> (Project, String) {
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
    (project, gate["run"].as_str().unwrap().into())
}

/// Moves a project to where the workflow checks it out twice, and writes the workflow.
fn checked_out(project: Project) -> (Project, String) {
    project.shell("mkdir -p ../candidate/.git; cp -r . ../candidate; mv ../candidate .").exits(0);
    project.run("init candidate --ci github --git https://example.com/oloproof --rev v9").exits(0);
    project.shell("cp -r candidate baseline").exits(0);
    gate_step(project)
}

#[test]
fn the_gate_step_blocks_once_a_service_breaks() {
    let server = Server::start(|request| {
        Reply::json(200, json!({"label": if request.repeats < 2 { "yes" } else { "no" }}))
    });
    let project = Project::new(&passing(10, json!({})));
    project.answered_by(&format!("http: {{url: '{}', version: '1'}}", server.origin));
    let (project, script) = checked_out(project);
    project.shell(&script).exits(0);
    project.shell(&script).exits(1);
}

#[test]
fn the_gate_step_blocks_once_a_native_app_breaks_and_is_given_its_secrets() {
    let project = Project::python("from bot import answer");
    let bot = "import os\nos.getenv('SEARCH_TOKEN'), os.getenv('REGION')\ndef later():\n    import openai\ndef answer(case): return {'label': 'yes'}";
    project
        .system("native: true")
        .write("src/bot.py", bot)
        .write(".env", "GITHUB_PAT=sk-canary\nLEVEL=info");
    let (project, script) = checked_out(project);
    let workflow = project.read(&format!("candidate/{WORKFLOW}"));
    for line in [
        "secrets.SEARCH_TOKEN",
        "secrets.OPENAI_API_KEY",
        "GITHUB_PAT: ${{ secrets.APP_GITHUB_PAT }}",
        "OLOPROOF_REV: \"v9\"",
        "repository.private &&",
    ] {
        assert!(workflow.contains(line), "{line} is not in:\n{workflow}");
    }
    assert!(["REGION", "LEVEL", "sk-canary", "vars."].iter().all(|text| !workflow.contains(text)));
    project.shell(&script).exits(0);
    project
        .edit("candidate/src/bot.py", "'yes'", "'no'")
        .shell(&script)
        .exits(1)
        .says("1 case broke");
    project.shell(&format!("IS_PRIVATE=false\n{script}")).exits(1).never_says("nonce");
}

#[test]
fn the_slurm_script_exits_with_the_gates_code_and_five_if_the_merge_is_killed() {
    let project = Project::scoring(0, 20, 0);
    // A stand-in that runs an array of one task, or the merge, at once.
    let sbatch = r#"#!/bin/bash
        wrap=${*: -1}
        if [ "$1" = --parsable ]; then [ -e idle ] || SLURM_ARRAY_TASK_ID=1 sh -c "${wrap#--wrap=}" >&2; echo 1
        elif [ -e killed ]; then echo CANCELLED >merge.out; exit 1
        else sh -c "${wrap#--wrap=}" >merge.out; fi"#;
    project.copy_in("deploy", ".").write("bin/sbatch", sbatch);
    let script = "chmod +x bin/sbatch; PATH=$PWD/bin:$PATH bash slurm.sh 1";
    project.shell(script).exits(1).says("Gate: BLOCK");
    // The store that the first job left is not merged in place of a task that never starts.
    project.write("idle", "").shell(script).exits(2).says("no shard that is as new as --since");
    project.write("killed", "").shell(script).exits(5);
}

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

    let (project, script) = gate_step(project);
    let step = || project.shell(&script);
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
        ("ticket_router", "cargo install"),
        ("ticket_router", "pipx install"),
        ("prompt_rubric", "secrets."),
        ("order_parser", "oloproof build"),
        ("date_reader", "oloproof build"),
        ("handbook_bot", "requirements.txt"),
    ] {
        let project = Project::copy_of(&format!("examples/{example}")).with_toolchains();
        let wheel = if words == "pipx install" { " --wheel tools/a.whl" } else { "" };
        project.write("tools/a.whl", "").run(&format!("init --ci github{wheel}")).exits(0);
        assert!(project.read(WORKFLOW).contains(words));
        project.shell(&format!("actionlint {WORKFLOW}")).exits(0);
    }
}

#[test]
#[ignore = "needs PyPI"]
fn the_workflow_installs_what_a_pyproject_depends_on_without_building_the_app() {
    let project = Project::python("import six\ndef answer(case): return {'label': 'yes'}");
    project.write("bot/__init__.py", "").write("prompts/a.txt", "");
    project.write(
        "pyproject.toml",
        "[project]\nname = 'bot'\nrequires-python = '>=9'\ndependencies = ['six']",
    );
    let (project, gate) = checked_out(project);
    project.shell(&gate).exits(2).says("No module named 'six'");
    let workflow: Value =
        serde_yaml::from_str(&project.read(&format!("candidate/{WORKFLOW}"))).unwrap();
    let steps = workflow["jobs"]["gate"]["steps"].as_array().unwrap();
    let install = steps.iter().find(|step| step["name"] == "Install the app's packages").unwrap();
    project.shell(install["run"].as_str().unwrap()).exits(0);
    project.shell(&gate).exits(0);
}

#[test]
fn a_wheel_is_named_from_the_root_of_the_repository() {
    let project = Project::scoring(1, 0, 0);
    project.shell("mkdir .git evals; cp oloproof.yaml evals; touch evals/a.whl").exits(0);
    project
        .run("init evals --ci github --wheel a.whl")
        .exits(2)
        .says("not a file of the repository");
    project.shell("cd evals; oloproof init --ci github --wheel a.whl").exits(0);
    assert!(project.read(WORKFLOW).contains(r#"OLOPROOF_WHEEL: "./evals/a.whl""#));
}
