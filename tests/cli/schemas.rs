use std::fs;

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::support::{Project, answering, checkout, passing};

fn validator(of: &str) -> Validator {
    let schema = Project::empty().run(&format!("schema {of}")).exits(0).stdout;
    jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap()
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

#[test]
fn every_example_fits_and_a_slip_does_not() {
    let (config, release) = (validator("config"), validator("release"));
    for example in fs::read_dir(checkout("examples")).unwrap() {
        for (name, schema) in [("oloproof.yaml", &config), ("release.yaml", &release)] {
            let path = example.as_ref().unwrap().path().join(name);
            let document = yaml(&fs::read_to_string(&path).unwrap());
            schema.validate(&document).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        }
    }
    let project = Project::scoring(1, 0, 0);
    for (name, schema, old, new) in [
        ("oloproof.yaml", &config, "field:", "feild:"),
        ("oloproof.yaml", &config, "exact_match", "exact"),
        ("oloproof.yaml", &config, "field: label", "k: 3"),
        ("oloproof.yaml", &config, "component: system.wasm", "http: {}"),
        ("oloproof.yaml", &config, "project: test", "project: [test]"),
        ("release.yaml", &release, "min: 0.5", "min: half"),
        ("release.yaml", &release, "min:", "minimum:"),
    ] {
        let text = project.read(name);
        assert!(
            schema.is_valid(&yaml(&text)) && !schema.is_valid(&yaml(&text.replace(old, new))),
            "{new}"
        );
    }
}

#[test]
fn every_type_of_event_fits() {
    let mut cases = passing(10, json!({}));
    cases.push(answering("retried", json!({"fail_times": 1, "retryable": true})));
    cases.push(answering("failing", json!({"mode": "fail"})));
    let project = Project::new(&cases);
    let events = ["run --json", "run --json --limit 2", "run --json --baseline none"]
        .map(|arguments| project.run(arguments).lines())
        .concat();
    let schema = validator("events");
    for event in &events {
        schema.validate(event).unwrap_or_else(|error| panic!("{error}"));
        let mut damaged = event.clone();
        damaged
            .as_object_mut()
            .unwrap()
            .retain(|key, _| ["type", "run_id", "timestamp"].contains(&key.as_str()));
        assert!(!schema.is_valid(&damaged), "{damaged}");
    }
    let types: std::collections::HashSet<_> =
        events.iter().map(|event| event["type"].as_str()).collect();
    assert_eq!(types.len(), 10);
}

#[test]
fn init_points_the_editor_at_the_schemas() {
    let project = Project::empty();
    project.run("init --lang rust").exits(0);
    for (name, of) in [("oloproof.yaml", "config"), ("release.yaml", "release")] {
        let text = project.read(name);
        let path =
            text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        assert_eq!(project.read(path), project.run(&format!("schema {of}")).stdout);
    }
}
