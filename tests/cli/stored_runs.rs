use serde_json::{Value, json};

use crate::support::{Output, Project};

#[test]
fn runs_are_listed_newest_first_and_found_by_any_form_of_id() {
    let project = Project::scoring(13, 5, 0);
    project.run("runs").exits(0).says("No runs yet");
    project.run("inspect latest").exits(2).says("run `oloproof run` first");
    assert!(!project.path(".oloproof").exists());
    project.rule("min: 0.4").run("run").exits(0);
    project.rule("min: 0.95").run("run").exits(1);

    let listed = project.run("runs --json").exits(0).lines();
    let summary = |run: &Value| format!("{} {}", run["alias"], run["verdict"]["release_action"]);
    assert_eq!(
        listed.iter().map(summary).collect::<Vec<_>>(),
        [r#""latest" "BLOCK""#, r#""latest~1" "ALLOW""#]
    );
    let [newer, older] = [0, 1].map(|index| listed[index]["run_id"].as_str().unwrap());
    project.run("runs --limit 1").says(newer).says("floor: FAIL").never_says(older);

    for (name, id) in [
        ("latest", newer),
        ("LATEST~0", newer),
        ("latest~1", older),
        (older, older),
        (&older[..22], older),
        (&older[4..22].to_lowercase(), older),
        (&newer[20..], newer),
    ] {
        assert_eq!(
            project.run(&format!("inspect {name} --json")).exits(0).document()["run_id"],
            id
        );
    }
    project.run("inspect run_0").exits(2).says("2 runs match").says(older);
    for name in ["latest~2", "latest~x", "run_", "%", "nothing"] {
        project.run(&format!("gate {name}")).exits(2).says("no such run");
    }
}

#[test]
fn inspect_shows_a_run_as_it_was_whatever_became_of_the_project() {
    let project = Project::scoring(13, 5, 0);
    let run = project.rule("min: 0.4").policy("confidence_level: 0.9").run("run --json").exits(0);
    project.rule("min: 0.99").cases(&[]).write("oloproof.yaml", "broken: [");
    let stored = project.run("inspect latest --json").exits(0).document();
    assert_eq!(stored["verdict"], run.events("run_decided")[0]["verdict"]);
    assert_eq!(stored["metrics"][0]["interval"], stored["verdict"]["decisions"][0]["interval"]);
    assert_eq!(project.case(17)["expected"], json!({"label": "no"}));
}

#[test]
fn failures_are_listed_in_the_datasets_order() {
    let project = Project::scoring(2, 2, 1);
    project.run("run").says("oloproof inspect latest --failures\n");
    let failures = project.run("inspect latest --failures --json").exits(0).lines();
    assert_eq!(
        failures.iter().map(|case| &case["scenario_id"]).collect::<Vec<_>>(),
        ["2", "3", "4"]
    );
    (project.run("inspect latest --failures --limit 1").exits(0))
        .says(r#"exact_label: failed: expected "no", got "yes""#)
        .says("3 of 5 cases failed")
        .never_says("case 3");
    project.run("inspect latest --case 9").exits(2).says("no such case");
}

#[test]
fn paths_and_the_store_follow_the_config_file() {
    let project = Project::scoring(10, 1, 0);
    std::fs::rename(project.path("oloproof.yaml"), project.path("it's.yaml")).unwrap();
    let from_above = |command: &str| {
        let mut command = project.command(&format!("{command} --config project/it's.yaml"));
        Output::from(command.current_dir(project.path("..")).output().unwrap())
    };
    from_above("run").exits(0).says(r"--failures --config 'project/it'\''s.yaml'");
    from_above("gate latest").exits(0).says("Evidence: current");
    assert!(project.path(".oloproof/evidence.db").exists());
}

#[test]
fn the_store_can_be_kept_elsewhere() {
    let project = Project::scoring(10, 0, 0);
    let elsewhere = project.command("run").env("OLOPROOF_HOME", project.path("../state")).output();
    Output::from(elsewhere.unwrap()).exits(0);
    assert!(project.path("../state/evidence.db").exists() && !project.path(".oloproof").exists());
}

#[test]
fn a_store_that_cannot_be_read_is_left_untouched() {
    let project = Project::scoring(10, 0, 0);
    project.run("run").exits(0);
    let path = project.path(".oloproof/evidence.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let from_the_future = std::fs::read(&path).unwrap();
    for (bytes, words) in
        [(from_the_future, "from a newer oloproof"), (vec![7; 5000], "not a database")]
    {
        project
            .write(".oloproof/evidence.db", &bytes)
            .run("run")
            .exits(5)
            .says("evidence.db")
            .says(words);
        assert_eq!(std::fs::read(&path).unwrap(), bytes);
    }
}
