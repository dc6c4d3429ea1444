//! The commands that the README and the first steps show.

use std::fs;

use crate::support::{Project, checkout};

/// The contents of each fenced block in this language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(checkout(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into()))
        .collect()
}

/// Every command must succeed, unless its comment says `exits N`, and print each line of the
/// page's `text` blocks that has no `…` in it.
fn follow(page: &str, project: &Project) {
    // These tests are `cargo test`, and `.ci/install` checks installing.
    let mut script = String::from(r#"cargo() { if [ "$1" = run ]; then oloproof "${@:3}"; fi; }"#);
    for line in blocks(page, "sh").concat().lines() {
        script += &match line.split_once("# exits ") {
            Some((command, code)) => {
                format!("\ncode=0; {command} || code=$?; [ $code = {} ]", &code[..1])
            }
            None => format!("\n{line}"),
        };
    }
    let mut output = project.shell(&script).exits(0);
    let shown = blocks(page, "text").concat();
    assert!(!shown.is_empty());
    for line in shown.lines().filter(|line| !line.contains('…')) {
        output = output.says(line);
    }
}

#[test]
fn the_readme_is_true() {
    let project = Project::empty().with_toolchains().with_variable("COLUMNS", "80");
    follow("README.md", project.copy_in("examples/unit_converter", "examples/unit_converter"));
}

#[test]
fn the_first_steps_are_true() {
    follow(
        "docs/first-steps.md",
        &Project::empty().with_toolchains().with_variable("COLUMNS", "80"),
    );
}
