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

#[test]
fn a_project_is_written_around_a_function_with_the_grants_that_its_code_shows() {
    let project = Project::empty().with_toolchains().with_variable("VIRTUAL_ENV", "");
    let app = "import os\nfrom .search import find\ndef answer(text):\n    return os.getenv('TONE') + open('prompts/main.txt').read()\n\
               def later():\n    from openai import OpenAI\n    return os.environ['OPENAI_API_KEY'], os.environ['SEARCH_TOKEN']";
    project
        .write("src/bot/__init__.py", "")
        .write("src/bot/app.py", app)
        .write("prompts/main.txt", "!");
    project
        .write("src/bot/search.py", "find = 'https://search.example.com/v1'")
        .write("unused.py", "'https://unused.example.com'");
    project
        .write(".env", "TONE=kind\nTOP_K=7\nSMTP_AUTH=bob:sk-canary\nMAP_KEY=sk-canary\nADMIN_PIN=4821\nSEARCH_TOKEN=sk-canary-1\nOPENAI_API_KEY=sk-canary-2");
    project.run("init --system bot.ap:answer").exits(2).says("bot/ap.py");
    project
        .run("init --system bot.app:answer")
        .exits(0)
        .says("providers: [openai]")
        .says("It may read ADMIN_PIN, MAP_KEY, SEARCH_TOKEN, SMTP_AUTH,");
    let config = project.read("oloproof.yaml");
    for line in [
        r#"files: ["prompts/main.txt"]"#,
        r#"env: {"TONE":"kind","TOP_K":"7"}"#,
        r#"network: ["https://search.example.com"]"#,
    ] {
        assert!(config.contains(line) && !config.contains("sk-canary"), "{config}");
    }
    project.run("init --system bot.app:answer").exits(2).says("in the way");
    project.run("run").exits(2).says("needs your consent");
    project
        .edit("oloproof.yaml", r#","TOP_K":"7""#, "")
        .run("run --trust")
        .exits(3)
        .says(".env sets MAP_KEY, TOP_K,");
    assert_eq!(project.output("first"), "kind!");
}

#[test]
fn a_key_for_an_apps_own_gateway_is_not_sent_to_the_provider() {
    let project = Project::empty().trusted().with_variable("VIRTUAL_ENV", "");
    project
        .write("app.py", "def answer(text):\n    import openai")
        .write(".env", "OPENAI_BASE_URL=http://127.0.0.1:1/v1");
    let entry = r#"{provider: openai, base_url: "http://127.0.0.1:1/v1"}"#;
    project.run("init --system app:answer").exits(0).says(entry);
    project.edit("oloproof.yaml", entry, "openai").system("native: true");
    project.run("run").exits(2).says("OPENAI_BASE_URL names another server").says("base_url");
    project.write("oloproof.yaml", "project: p\ndataset: cases.jsonl\nevaluators: [{type: contains, criterion: right}]\nmodels: {m: {provider: openai, model: m}}\nsystem: {name: s, model: m, prompt: '{{input}}'}");
    project.run("run").exits(2).says("OPENAI_BASE_URL names another server");

    project.shell("rm oloproof.yaml cases.jsonl release.yaml").exits(0);
    project.write(".env", "OPENAI_BASE_URL=http://127.0.0.1:1/sk-canary-in-the-path/v1");
    project
        .run("init --system app:answer")
        .exits(0)
        .says("providers: [openai]")
        .never_says("sk-canary");
}
