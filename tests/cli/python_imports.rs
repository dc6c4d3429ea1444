//! Which of a project's files a Python guest sees, and so what its cache depends on.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::Project;

const ANSWER: &str = "\ndef answer(case):\n    return {'label': 'yes', 'found': found}\n";

fn files_seen(project: &Project) -> Value {
    project.run("check --json --no-call").exits(0).document()["guests"][0]["files"].take()
}

#[test]
fn it_sees_what_it_imports_and_editing_anything_else_calls_nothing() {
    let project = Project::python("");
    project.edit("oloproof.yaml", "app:answer", "bot.main:answer");
    project.custom("criterion: judged, callable: 'bot.judge:check'");
    project
        .write("bot/__init__.py", "")
        .write("bot/main.py", format!("from .parts.words import found\n{ANSWER}\nif __name__ == '__main__':\n    import bot.judge"))
        .write("bot/parts/words.py", "from .. import data\nimport loose.tools\nfound = data.text + loose.tools.mark")
        .write("bot/data.py", "import importlib.resources as r\ntext = r.files('bot').joinpath('text.txt').read_text()")
        .write("bot/text.txt", "one")
        .write("bot/.env", "KEY=secret")
        .write("bot/judge.py", "def check(case): return True")
        .write("loose/tools.py", "mark = '!'")
        .write("loose/unused.py", "");
    let seen = [
        "bot/__init__.py",
        "bot/data.py",
        "bot/main.py",
        "bot/parts/words.py",
        "bot/text.txt",
        "loose/tools.py",
    ];
    assert_eq!(files_seen(&project), json!(seen));
    project.run("run").exits(0);
    assert_eq!(project.output(0)["found"], "one!");

    project
        .write("loose/unused.py", "changed = True")
        .write("bot/judge.py", "def check(case): return False");
    let run = project.run("run --json").says("0 / 1 observed");
    assert_eq!((run.calls(), run.judge_calls("judged")), (0, 1));

    for (file, contents, found) in
        [("loose/tools.py", "mark = '?'", "one?"), ("bot/text.txt", "two", "two?")]
    {
        project.write(file, contents).run("run");
        assert_eq!(project.output(0)["found"], found);
    }
}

#[test]
fn another_function_of_the_same_module_is_another_system() {
    let project =
        Project::python(&format!("found = 1{ANSWER}\ndef other(case): return {{'label': 'no'}}"));
    project.run("run").exits(0);
    project.edit("oloproof.yaml", "app:answer", "app:other").run("run").exits(1);
}

#[test]
fn a_computed_import_names_the_line_to_add() {
    let project = Project::python(&format!(
        "import importlib\nfound = importlib.import_module('plug' + 'in').found{ANSWER}"
    ));
    project.write("plugin.py", "from deeper import found").write("deeper.py", "found = 5");
    project.refuses(&["add `files: [plugin.py]`"]);
    project.system("files: [plugin.py]").run("run").exits(0);
}

#[test]
fn python_path_gives_dependencies_and_native_code_is_named() {
    let project = Project::python(&format!(
        "import queue, library\nfound = [library.name, queue.mine]{ANSWER}"
    ));
    project
        .system("python_path: [vendor/]")
        .write("queue.py", "mine = True")
        .write("vendor/library/__init__.py", "name = 'library'")
        .write("vendor/oloproof/__init__.py", "raise ImportError('not this copy')")
        .write("vendor/fast/__init__.py", "from ._core import speed")
        .write("vendor/fast/_core/stubs.pyi", "")
        .write("vendor/fast/_core.cpython-311-x86_64-linux-gnu.so", "")
        .run("run")
        .exits(0);
    assert_eq!(project.output(0)["found"], json!(["library", true]));
    project.edit("app.py", "import queue", "import oloproof, fast, queue");
    project.run("run").exits(2).says("`fast._core` is native code");
}

#[test]
fn it_never_sees_the_dataset_or_what_a_link_leads_to_outside() {
    let project = Project::python(&format!("import suite\nfrom shared import found{ANSWER}"));
    project.write("suite/__init__.py", "").write("suite/cases.jsonl", project.read("cases.jsonl"));
    project.dataset("suite/cases.jsonl").write("../elsewhere/shared.py", "found = 1");
    symlink("../elsewhere/shared.py", project.path("shared.py")).unwrap();
    project.refuses(&["shared.py: it is a link to", "outside the project"]);

    project.system("python_path: [../elsewhere]").refuses(&["needs your consent"]);
    let check = project.run("check --trust --json").exits(0).document();
    assert_eq!(
        check["guests"][0]["files"],
        json!(["app.py", "elsewhere/shared.py", "shared.py", "suite/__init__.py"])
    );
}
