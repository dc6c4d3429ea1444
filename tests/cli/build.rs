use std::fs;

use crate::support::{Output, Project};

fn without_tools(project: &Project, arguments: &str) -> Output {
    project.command(arguments).env("PATH", "/nonexistent").output().unwrap().into()
}

#[test]
fn a_component_is_refused_once_its_source_changes() {
    let project = Project::copy_of("examples/support_bot");
    project.edit("system/src/lib.rs", "\"refund\"", "\"paid\"");
    project.refuses(&["system.component: `system.wasm` is stale", "run `oloproof build`"]);

    fs::remove_dir_all(project.path("system")).unwrap();
    project.run("run").exits(3);
}

#[test]
fn line_ends_build_output_and_editors_files_do_not_make_it_stale() {
    let project = Project::copy_of("examples/support_bot");
    project.write("system/src/lib.rs", project.read("system/src/lib.rs").replace('\n', "\r\n"));
    for name in ["system/target/out.rs", "system/.DS_Store", "system/src/lib.rs~"] {
        project.write(name, "noise");
    }
    project.run("run --html system/report.html").exits(3);
    project.run("labels export latest --criterion exact_label --out system/sheet.csv").exits(0);
    project.run("run").exits(3);
}

#[test]
fn it_names_what_it_lacks() {
    let project = Project::scoring(1, 0, 0);
    project.run("build").exits(2).says("add `source: FOLDER`");
    project.system("source: src").write("src/main.py", "");
    project.run("build").exits(2).says("has no Cargo.toml, go.mod, package.json or .c file");

    for (example, install) in [
        ("support_bot", "install Rust"),
        ("roman_numerals", "apt install clang lld wasi-libc"),
        ("order_parser", "install Node.js"),
        ("ticket_router", "install Python"),
    ] {
        let project = Project::copy_of(&format!("examples/{example}")).with_own_cache();
        without_tools(&project, "build --force").exits(2).says(install);
    }
    Project::copy_of("examples/order_parser").refuses(&["run `oloproof build`"]);
}

#[test]
#[ignore = "needs clang"]
fn only_what_changed_is_built_and_a_header_beside_the_source_counts() {
    let project = Project::copy_of("examples/roman_numerals").with_toolchains();
    project.write("shared headers/word.h", "#define WORD \"writing\"\n");
    project.edit(
        "system/system.c",
        "#include <stdio.h>",
        "#include <stdio.h>\n#include \"../shared headers/word.h\"",
    );
    project.edit("system/system.c", "\"writing %ld", "WORD \" %ld");
    project.run("build").exits(0).says("Built system.wasm").says("Unchanged: judge.wasm");
    project.run("run").exits(0);

    project.write("system/notes.txt", "").run("run").exits(2).says("`notes.txt` has been added");
    project
        .shell(
            "rm system/notes.txt; oloproof run --html system/report.html --junit system/junit.xml",
        )
        .exits(0);
    project.run("run").exits(0);

    project.edit("shared headers/word.h", "writing", "carving");
    project.run("run").exits(2).says("is stale: `shared headers/word.h` has changed");
    project.run("build").exits(0);
    project.run("check").says("│ carving 1");

    project.edit("system/system.c", "\"CM\"", "\"MC\"").run("build").exits(0);
    project.run("run").says("25 / 30 observed");
    project
        .edit("system/system.c", "return true;", "return true")
        .run("build")
        .exits(2)
        .says("system.c:");
}

#[test]
#[ignore = "needs clang"]
fn a_dependency_elsewhere_in_the_repository_makes_it_stale() {
    let project = Project::copy_of("examples/roman_numerals").with_toolchains();
    project.write("../.git/HEAD", "").write("../lib/word.h", "#define WORD 1\n");
    project.edit(
        "system/system.c",
        "#include <stdio.h>",
        "#include <stdio.h>\n#include \"../../lib/word.h\"",
    );
    project.run("build").exits(0);
    project.run("run").exits(0);
    project.edit("../lib/word.h", "1", "2").run("run").exits(2).says("`../lib/word.h` has changed");
}
