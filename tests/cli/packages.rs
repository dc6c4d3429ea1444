//! Python packages from a virtual environment.

use serde_json::json;

use crate::support::{Project, passing};

const SITE: &str = ".venv/lib/python3.12/site-packages";

/// Installs a package with these files, which requires those in `requires`.
pub fn install(project: &Project, name: &str, requires: &[&str], files: &[(&str, &str)]) {
    let requires: String = requires.iter().map(|name| format!("Requires-Dist: {name}\n")).collect();
    let record: String = files.iter().map(|(path, _)| format!("{path},,\n")).collect();
    let info = format!("{name}-1.dist-info");
    project.write(".venv/pyvenv.cfg", "");
    project.write(
        &format!("{SITE}/{info}/METADATA"),
        format!("Name: {name}\nVersion: 1\n{requires}\nAbout"),
    );
    project.write(
        &format!("{SITE}/{info}/RECORD"),
        format!("{record}{info}/METADATA,,\n../../../../cases.jsonl,,\n"),
    );
    files
        .iter()
        .for_each(|(path, contents)| _ = project.write(&format!("{SITE}/{path}"), contents));
}

#[test]
fn a_src_layout_imports_installed_packages_and_an_edit_to_one_is_noticed() {
    let project = Project::python("");
    let bot = "import os, importlib.metadata, greet\ndef answer(case):\n    return {'label': greet.word(), 'found': [importlib.metadata.version('greet'), sorted(os.listdir('/site-packages'))]}";
    project
        .edit("oloproof.yaml", "app:answer", "bot.main:answer")
        .write("src/bot/__init__.py", "")
        .write("src/bot/main.py", bot);
    install(
        &project,
        "greet",
        &["Word_List>=1", "fast; extra == 'fast'"],
        &[("greet/__init__.py", "def word():\n    import words\n    return words.YES")],
    );
    install(&project, "word-list", &[], &[("words.py", "YES = 'yes'")]);
    install(&project, "fast", &[], &[("fast.cpython-312-x86_64-linux-gnu.so", "")]);
    install(&project, "unrelated", &[], &[("unrelated.py", "")]);
    project.run("run").exits(0);
    assert_eq!(
        project.output(0)["found"],
        json!(["1", ["greet", "greet-1.dist-info", "word-list-1.dist-info", "words.py"]])
    );
    assert_eq!(
        project.write(&format!("{SITE}/unrelated.py"), "# An edit").run("run --json").calls(),
        0
    );
    project.write(&format!("{SITE}/words.py"), "YES = 'no'").run("run").exits(1);
    project.run("build").exits(2).says("imports `greet` from the virtual environment");
}

#[test]
fn packages_that_cannot_work_are_all_named_before_any_set_up() {
    let project = Project::python(
        "import helper, numbers_fast\ntry:\n    import optional\nexcept ImportError:\n    pass",
    )
    .with_own_cache();
    project.write("helper.py", "from frames import (\n    Table,\n)");
    install(&project, "frames", &["arrays"], &[("frames/__init__.py", "")]);
    for name in ["arrays", "numbers_fast", "optional"] {
        install(
            &project,
            name,
            &[],
            &[(&format!("{name}/__init__.py"), ""), (&format!("{name}/_core.abi3.so"), "")],
        );
    }
    let refusal =
        project.run("run").exits(2).says("arrays, which frames needs").says("numbers-fast");
    refusal.says("`native: true`").never_says("optional").never_says("Setting up");
}

#[test]
fn a_package_that_is_often_unused_can_be_imported_and_its_use_cannot_be_hidden() {
    let project = Project::python(
        "import tiktoken\nfrom tiktoken.core import Encoding\ndef answer(case, _: Encoding | None = None):\n    try:\n        \
         case['nonce'] == '1' and tiktoken.get_encoding('a')\n    except Exception:\n        pass\n    return {'label': 'yes'}",
    );
    install(
        &project,
        "tiktoken",
        &[],
        &[("tiktoken/__init__.py", ""), ("tiktoken/_tiktoken.abi3.so", "")],
    );
    project.cases(&passing(2, json!({}))).run("run").says("1 / 1 observed · 1 missing");
    project.assert_error(1, "failed", "`tiktoken.get_encoding` needs native code");
}

#[test]
fn a_granted_database_is_read_and_a_pool_may_start_a_loop() {
    let project = Project::python(
        "import asyncio, sqlite3\nfrom concurrent.futures import ThreadPoolExecutor\npath = []\n\
         async def read():\n    return sqlite3.connect(path[0]).execute('select * from t').fetchone()[0]\n\
         async def answer(case):\n    return {'label': ThreadPoolExecutor(initializer=path.append, initargs=['a.db']).submit(asyncio.run, read()).result()}",
    );
    let database = rusqlite::Connection::open(project.path("a.db")).unwrap();
    database.execute_batch("CREATE TABLE t AS SELECT 'yes'").unwrap();
    project.system("files: [a.db]").run("run").exits(0);
}
