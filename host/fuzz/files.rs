//! The files of a project.

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::fuzz_json;
use super::{CONFIG, examples, fuzz, fuzz_file, project_of, project_with};
use crate::app::{Project, ProjectFile};
use crate::datasets::{LabelFiles, Scores, read_sheet};
use crate::files::labels_file;
use crate::project::{
    JsonTemplate, LocatedCode, LocatedGuest, MetricCatalog, Placeholders, Template, Variables,
    read_policy,
};
use crate::toolchain::{adoption, python};

#[test]
fn configurations() {
    let samples = [examples("oloproof.yaml"), vec![CONFIG.into(); 5]].concat();
    fuzz_file("other.yaml", &samples, |path, _| drop(ProjectFile::load(path)));
}

#[test]
fn policies_and_variables() {
    fuzz_file("release.yaml", &examples("release.yaml"), |path, Project { config, .. }| {
        drop(read_policy(
            path,
            &MetricCatalog { criteria: &config.criteria, analysis: &config.analysis },
        ));
    });
    fuzz_file(".env", &["export KEY='a b' # c\nB=\"x\"\r\nC=y #z"], |_, project| {
        drop(Variables::read([&project.config; 2], false));
    });
}

#[test]
fn datasets() {
    for (name, sample) in [
        ("a.csv", "Title\r\n\r\nid,q,a.0\r\n1,\"x, \"\"y\"\"\nz\",2\r\n2,b,\r\n"),
        ("a.jsonl", "{\"q\": \"é\", \"a\": [1.5e3]}\n\n{\"id\": 7, \"q\": {\"b\": null}}\n"),
        ("a.json", "[\n{\"q\": 1, \"a\": [\"x\"]},\n{\"q\": [2]}\n]"),
        ("a.yaml", "# Cases\n- q: &a [1, {b: c}]\n  a: [*a]\n- q: |\n    text\n"),
    ] {
        fuzz_file(name, &[sample], |_, project| {
            drop(project.dataset.read(|_| Ok(())));
        });
    }
}

#[test]
fn packed_and_encoded_datasets() {
    let text = "id,q,a.0\r\n1,é🙂,2\r\n";
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(text.as_bytes()).unwrap();
    let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for (name, sample) in [("a.csv.gz", gzip.finish().unwrap()), ("a.csv", utf16)] {
        fuzz_file(name, &[sample], |_, project| drop(project.dataset.read(|_| Ok(()))));
    }
}

#[test]
fn templates() {
    let thread = std::thread::Builder::new().stack_size(crate::platform::STACK_BYTES);
    thread.spawn(fill_templates).unwrap().join().unwrap();
}

fn fill_templates() {
    let samples = [
        "{% for it in input.a if it %}{{ loop.index }}. {{ it | upper | indent(2) }}{% else %}-{% endfor %}",
        "{{ input.a[0] ~ input['b'] | tojson }} {{ input.n * 2 }} {{ input.a[1:] | join(', ') }} {{ input.c | default(1) }}",
        "{{input.a.0}} ${KEY} {{ message }} {% raw %}{{ a }}{% endraw %} {{input}}",
    ];
    let values = json!({"input": {"a": ["x", "é"], "b": {"role": "user", "content": 1}, "n": 1.5}, "message": "m"});
    let fill = |text: &str, values: &Value| {
        for placeholders in [Placeholders::InPrompt, Placeholders::InUrl, Placeholders::Both] {
            drop(Template::parse(text, placeholders).map(|template| template.text(values)));
        }
        JsonTemplate::parse(&json!([text])).ok()?.fill(values).ok()
    };
    assert!(samples.iter().all(|text| fill(text, &values).is_some()));
    fuzz(&samples, |bytes| drop(fill(&String::from_utf8_lossy(bytes), &values)));
    fuzz_json(&[values], |values| samples.iter().for_each(|text| drop(fill(text, values))));
}

#[test]
fn the_code_of_an_app_that_is_adopted() {
    let samples = [
        "import openai, os\nkey = os.environ['A_KEY']\nopen('data/a.txt'), 'https://a.test:1/b'",
        "import { a } from './data/b.js';\nfetch(`http://a.test/${process.env.B_TOKEN}`, '../c/');",
    ];
    for (file, callable) in [("app.py", "app:answer"), ("app.ts", "app.ts:answer")] {
        let config = format!(
            "project: fuzz\ndataset: cases.jsonl\nevaluators: [{{type: exact_match, criterion: a}}]\nsystem: {{name: a, callable: '{callable}'}}"
        );
        let (folder, project) =
            project_of(&config, "cases.jsonl", &[file, "data/a.txt", "data/b.ts"]);
        let grants_for = |code: &[u8]| {
            fs::write(folder.path().join(file), code).unwrap();
            adoption::propose_grants(&project.config)
        };
        assert!(grants_for(samples[0].as_bytes()).unwrap().contains("https://a.test:1"));
        fuzz(&samples, |bytes| {
            let grants = grants_for(bytes).unwrap_or_default();
            assert!(serde_yaml::from_str::<serde_yaml::Value>(&grants).is_ok(), "{grants}");
        });
    }
}

#[test]
fn scores_and_sheets() {
    let scores = "case_id,criterion,passed,score,score_min,score_max\na,b,true,,,\na,c,,0.5,0,1\n";
    fuzz_file("scores.csv", &[scores], |path, _| drop(Scores::read(path)));
    let sheet = "\u{feff}\"scenario_id\",\"passed\",\"note\",\"key\"\n\"a\",\"pass\",\"b\nc\",\"run_01/0/1\"\n";
    fuzz_file("labels.csv", &[sheet], |path, _| drop(read_sheet(path)));
}

#[test]
fn label_files_and_regression_cases() {
    let (folder, project) = project_with("cases.jsonl");
    fs::write(folder.path().join("cases.jsonl"), r#"{"q": "a", "a": [1]}"#).unwrap();
    fs::create_dir(folder.path().join("labels")).unwrap();
    let samples = [
        r#"{"id": 1, "input": {"text": "a"}, "expected": 2, "corrects": 1, "metadata": {}}"#,
        r#"{"id": "1", "input": 1, "output": 2, "passed": true, "by": "a", "note": "b"}"#,
    ];
    fuzz(&samples, |bytes| {
        fs::write(project.config.regressions_file(), bytes).unwrap();
        fs::write(labels_file(folder.path(), "b"), bytes).unwrap();
        drop((project.dataset.read(|_| Ok(())), LabelFiles(folder.path()).labels("b")));
    });
}

#[test]
fn systems_templates_and_episodes() {
    let sample = r#"
project: fuzz
dataset: cases.jsonl
evaluators: [{type: state_match}]
conversation: {max_turns: 3}
environment: {component: "oci://127.0.0.1:1/a/b:c"}
systems:
  - {name: a, component: "https://127.0.0.1/a.wasm#sha256=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
  - name: b
    prompt: "{% for it in input.a %}{{ it | upper }}{% endfor %} {{ input['b'] }}"
    matrix: {model: [m], version: [a, b]}
models: {m: {provider: openai, model: m}}
"#;
    fuzz_file("other.yaml", &[sample], |path, _| drop(ProjectFile::load(path)));
}

#[test]
fn binary_datasets() {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/datasets"));
    let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|it| it != "py"));
    assert!(!paths.is_empty());
    for path in paths {
        fuzz_file(
            path.file_name().unwrap().to_str().unwrap(),
            &[fs::read(&path).unwrap()],
            |_, project| {
                let _ = project.dataset.rows().map(|rows| rows.take_while(Result::is_ok).count());
            },
        );
    }
}

#[test]
fn python_imports_and_installed_packages() {
    let config = "project: fuzz\ndataset: cases.jsonl\nevaluators: [{type: exact_match, criterion: a}]\nsystem: {name: a, callable: 'bot.app:answer'}";
    let (folder, project) = project_of(config, "cases.jsonl", &["bot/app.py", "bot/b.py"]);
    let guest =
        LocatedGuest::for_build(&project.config, project.config.guests().next().unwrap()).unwrap();
    let LocatedCode::Python(path) = guest.code else { panic!("it is Python") };
    fuzz(
        &[
            "from . import (b as c,\n  d)\nimport os.path, e # f\nif 1:\n    from ..g.h import *\n\"\"\"\nimport i\"\"\"",
        ],
        |bytes| {
            fs::write(folder.path().join("bot/app.py"), bytes).unwrap();
            drop(python::written_imports(&path));
        },
    );

    let info = folder.path().join("site/a-1.dist-info");
    fs::create_dir_all(&info).unwrap();
    fuzz(
        &[
            "Name: A_b\nVersion: 1\nRequires-Dist: c[d]>=2; extra == 'e'\na/b.py,,\n\"a/é.abi3.so\",,\n../../c,,\n",
        ],
        |bytes| {
            ["METADATA", "RECORD"]
                .iter()
                .for_each(|name| fs::write(info.join(name), bytes).unwrap());
            for package in python::SitePackages(folder.path().join("site")).distributions().values()
            {
                let _ = (package.top_level(), package.needs_native_code());
                assert!(package.files.iter().all(
                    |file| !file.starts_with('/') && !file.split('/').any(|part| part == "..")
                ));
            }
        },
    );
}
