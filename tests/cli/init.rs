use std::fs;

use crate::support::{Output, Project, checkout};

#[test]
fn every_example_can_be_written_and_names_nothing_outside_itself() {
    for entry in fs::read_dir(checkout("examples")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let project = Project::empty();
        // Without Node.js, JavaScript is written and not built.
        let mut init = project.command(&format!("init --example {name}"));
        let init = Output::from(init.env("PATH", "/nonexistent").output().unwrap());
        init.says(&format!("Wrote the example {name}"));
        for entry in walkdir::WalkDir::new(project.path("")) {
            let text = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
            assert!(!text.contains("guest-sdk"), "{name}: {text}");
        }
    }
}

#[test]
fn rust_and_c_run_at_once_with_no_toolchain() {
    for language in ["rust", "c"] {
        let project = Project::empty();
        project
            .run(&format!("init new --lang {language}"))
            .exits(0)
            .says("Next: cd new && oloproof run");
        for arguments in ["run", "build"] {
            let mut command = project.command(&format!("{arguments} --config new/oloproof.yaml"));
            assert!(
                command.env("PATH", "/nonexistent").output().unwrap().status.success(),
                "{arguments}"
            );
        }
    }
}

#[test]
fn it_overwrites_nothing() {
    let project = Project::empty();
    project.write("release.yaml", "mine").write("sdk", "mine");
    project
        .run("init")
        .exits(2)
        .says("nothing was written")
        .says("release.yaml")
        .says("sdk/python/");
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 2);

    let project = Project::empty();
    project.write(".gitignore", "mine").run("init").exits(0).says("app.py");
    assert_eq!(project.read(".gitignore"), "mine");
}

#[test]
fn a_wrong_example_is_named() {
    let project = Project::empty();
    project.run("init --example code_test").exits(2).says("did you mean `code_tests`?");
    project
        .run("init --lang rust --example code_tests")
        .exits(2)
        .says("`unit_converter`, `support_bot`");
}

#[test]
#[ignore = "needs Python and Node.js"]
fn python_and_typescript_run_at_once() {
    for (language, result) in [("python", "34 / 36 observed"), ("js", "29 / 30 observed")] {
        let project = Project::empty().with_toolchains();
        project.run(&format!("init --lang {language}")).exits(0);
        project.run("run").exits(0).says("Gate: ALLOW").says(result);
    }
}

#[test]
#[ignore = "needs a wasm target for Rust"]
fn a_rust_project_builds_with_the_sdk_that_it_was_given() {
    let project = Project::empty().with_toolchains();
    project.run("init --example support_bot").exits(0);
    project.write("sdk/rust/src/lib.rs", project.read("sdk/rust/src/lib.rs") + "// A remark.\n");
    project.run("run").exits(2).says("is stale");
    let mut build = project.command("build");
    build.env("CARGO_TARGET_DIR", std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests"));
    Output::from(build.output().unwrap()).exits(0).says("Built system.wasm");
    project.run("run").exits(3).says("13 / 18 observed");
}
