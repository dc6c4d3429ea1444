//! Python in the sandbox: the runtime, and how errors read.

use serde_json::json;

use crate::support::{Output, Project, passing};

const PLAIN: &str = "def answer(case):\n    return {'label': 'yes'}\n";

/// A system whose answer has `found`, the value of `expression` after `lines`.
fn computing(lines: &str, expression: &str) -> Project {
    let body: String = lines.lines().map(|line| format!("    {line}\n")).collect();
    Project::python(&format!(
        "def answer(case):\n{body}    return {{'label': 'yes', 'found': {expression}}}\n"
    ))
}

#[test]
fn without_python_it_says_what_to_install() {
    let project = Project::python(PLAIN).with_own_cache();
    let run = project.command("run").env("PATH", "/nonexistent").output().unwrap();
    Output::from(run).exits(2).says("system.callable").says("install Python");
}

#[test]
fn a_callable_that_cannot_be_found_is_refused_before_any_set_up() {
    for (callable, words) in [
        ("app.py:answer", "`module:function`"),
        ("app.answer", "`module:function`"),
        ("../app:answer", "`module:function`"),
        ("ap:answer", "the project has no ap.py"),
    ] {
        let project = Project::python(PLAIN).with_own_cache();
        project.edit("oloproof.yaml", "app:answer", callable).refuses(&["oloproof.yaml:8", words]);
    }
}

#[test]
fn without_a_package_index_it_says_so() {
    let project = Project::python(PLAIN).with_own_cache();
    let run = project.command("run").env("PIP_NO_INDEX", "1").output().unwrap();
    Output::from(run).exits(2).says("pip cannot install componentize-py").says("connect to PyPI");
}

#[test]
fn two_first_runs_share_one_set_up_which_imports_nothing_of_the_project() {
    let project = Project::python(PLAIN).with_own_cache();
    let planted = project.path("../planted");
    for module in ["venv", "pip", "sitecustomize", "componentize_py", "json"] {
        project.write(&format!("{module}.py"), format!("open({planted:?}, 'w')"));
    }
    let start = || {
        let mut run = project.command("run");
        run.env("PYTHONPATH", project.path(""))
            .env("CANARY", "a-secret-of-the-builder")
            .spawn()
            .unwrap()
    };
    for run in [start(), start()] {
        Output::from(run.wait_with_output().unwrap())
            .exits(0)
            .says("Setting up the Python runtime");
    }
    assert!(!planted.exists());
    // The runtime's code, and its image.
    assert_eq!(project.path("../cache/oloproof/compiled").read_dir().unwrap().count(), 2);
    project.run("run --no-cache").exits(0).never_says("runtime");

    project.run("build").exits(0);
    let built = String::from_utf8_lossy(&std::fs::read(project.path("dist/system.wasm")).unwrap())
        .into_owned();
    let scratch = dunce::canonicalize(project.path("..")).unwrap();
    assert!(
        !built.contains("a-secret-of-the-builder") && !built.contains(scratch.to_str().unwrap())
    );

    std::fs::remove_dir_all(project.path("../cache")).unwrap();
    project.run("gate latest").exits(0).says("not compared").never_says("Setting up");
}

#[test]
fn the_standard_library_works() {
    for (lines, expression, found) in [
        ("from unittest import mock", "mock.Mock(return_value=3)()", json!(3)),
        ("", "'é'.encode('cp1252').hex()", json!("e9")),
        ("import hashlib", "hashlib.sha256(b'').hexdigest()[:8]", json!("e3b0c442")),
        ("import zlib", "zlib.decompress(zlib.compress(b'a')).decode()", json!("a")),
        ("import decimal", "str(decimal.Decimal('0.1') * 3)", json!("0.3")),
        ("import datetime", "datetime.date.today().year >= 2025", json!(true)),
        (
            "import time\nstart = time.monotonic()\ntime.sleep(0.2)",
            "time.monotonic() - start >= 0.2",
            json!(true),
        ),
        ("import os", "sorted(os.environ)", json!([])),
        ("import logging\nlogging.warning('w')", "2**70", json!(1_u128 << 70)),
        (
            "import asyncio\nasync def both():\n  return await asyncio.gather(asyncio.sleep(0.1, 1), asyncio.to_thread(abs, -2))",
            "asyncio.run(both())",
            json!([1, 2]),
        ),
        (
            "import sys",
            "sys.implementation.cache_tag in sys.modules['app'].__cached__ and __import__('os').path.exists(__cached__)",
            json!(true),
        ),
    ] {
        let project = computing(lines, expression);
        project.run("run");
        assert_eq!(project.output(0)["found"], found, "{lines} {expression}");
    }
}

#[test]
fn a_traceback_has_the_users_own_lines_and_none_of_ours() {
    let project =
        Project::python("import helper\n\ndef answer(case):\n    return helper.look_up(case)\n");
    project.write("helper.py", "def look_up(case):\n    return case['absent']\n");
    project.run("run").says("KeyError: 'absent' (at helper.py:2)");
    project
        .run("inspect latest --case 0")
        .says("│ File \"app.py\", line 4, in answer\n │ return helper.look_up(case)")
        .says("│ File \"helper.py\", line 2, in look_up")
        .never_says("oloproof_runtime");
}

#[test]
fn what_cannot_work_is_named_with_the_way_out() {
    for (lines, expression, words) in [
        (
            "import threading\nthreading.Thread(target=print).start()",
            "1",
            "the sandbox has no threads",
        ),
        ("", "open('prompt.txt').read()", "add `files: [prompt.txt]`"),
        ("", "open('out.txt', 'w')", "files are read-only"),
        ("", "float('nan')", "the answer is not JSON"),
        ("", "{1, 2}", "the answer is not JSON"),
        ("def deeper(): return deeper()", "deeper()", "RecursionError"),
    ] {
        let project = computing(lines, expression);
        project.run("run").exits(3);
        project.assert_error(0, "failed", words);
    }
    for (app, words) in [
        ("import ssl", "cannot work in the sandbox: do without it, or leave the sandbox"),
        ("import openai", "install `openai` there"),
        ("import os\nos.environ['API_KEY']", "only the variables of `env`"),
        ("import numpy", "the project's `.venv`"),
        ("def answer(case:\n", "File \"app.py\", line 1"),
        ("def anwser(case): pass", "has no attribute 'answer'"),
        ("answer = 3", "not a function"),
        ("import os\nos._exit(0)", "exited"),
        (
            "from oloproof import system\n@system(timeout_s=5)\ndef answer(case): pass",
            "write `timeout_s: 5`",
        ),
    ] {
        Project::python(app).refuses(&["oloproof.yaml:8: system.callable", words]);
    }
}

#[test]
fn files_as_people_save_them() {
    let app = "def answer(case):\n    return {'label': 'yes', 'found': 'é'}\n";
    let latin = [b"# coding: latin-1\n", app.replace('é', "?").as_bytes()].concat();
    let latin = latin.into_iter().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect();
    for saved in [format!("\u{feff}{}", app.replace('\n', "\r\n")).into_bytes(), latin] {
        let project = Project::python("");
        project.write("app.py", saved).run("run").exits(0);
        assert_eq!(project.output(0)["found"], "é");
    }
}

#[test]
fn a_judges_decorator_must_agree_with_the_project() {
    let project = Project::python(PLAIN);
    project.cases(&passing(2, json!({}))).custom("criterion: overlap, callable: 'judge:check'");
    project.write(
        "judge.py",
        "from oloproof import evaluator\n\
         @evaluator(criterion='overlap', value_type='score', score_range=(0, 2))\n\
         def check(case): return len(case.output['label']) / 2",
    );
    project.refuses(&["write `value_type: score, score_range: [0.0, 2.0]`"]);
    project.edit(
        "oloproof.yaml",
        "'judge:check'",
        "'judge:check', value_type: score, score_range: [0, 2]",
    );
    project.run("run").says("overlap │ 1.500");
}

#[test]
fn a_decorator_counts_through_a_partial_and_on_a_method() {
    let declared = "@system(config={'label': 'yes'})";
    let imports = "import functools\nfrom oloproof import current_case, system";
    for app in [
        format!(
            "{declared}\ndef f(case, k): return current_case().config\nanswer = functools.partial(f, k=1)"
        ),
        format!(
            "class A:\n  {declared}\n  def __call__(self, case): return current_case().config\nanswer = A()"
        ),
    ] {
        Project::python(&format!("{imports}\n{app}")).run("run").exits(0);
    }
}

#[test]
fn doing_without_a_file_that_was_not_granted_is_no_answer() {
    for (expression, path) in [
        ("Path('settings.json').exists()", "settings.json"),
        ("len(list((Path(__file__).parent / 'prompts').glob('*.txt')))", "prompts"),
    ] {
        let project = computing("from pathlib import Path", expression);
        project.run("run").exits(0);
        project
            .write("settings.json", "{}")
            .write("prompts/a.txt", "")
            .run("run --no-cache")
            .exits(3);
        project.assert_error(0, "malformed", &format!("add `files: [{path}]`"));
        project.system(&format!("files: [{path}]")).run("run").exits(0);
    }
}

#[test]
fn the_advice_for_a_file_outside_the_project_works_when_it_is_followed() {
    let project = Project::python("").trusted();
    let path = project.write("../label.txt", "yes").path("").parent().unwrap().join("label.txt");
    let advice = format!("files: [{}]", path.display());
    project
        .write("app.py", format!("def answer(case): return {{'label': open({path:?}).read()}}"))
        .run("run");
    project.assert_error(0, "failed", &advice);
    project.system(&advice).run("run").exits(0);
}
