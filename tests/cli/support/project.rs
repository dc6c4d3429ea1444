use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{BINARY, CANARY, Output, checkout};

const CONFIG: &str = "\
version: 1
project: test
dataset: cases.jsonl
evaluators:
  - {type: exact_match, criterion: exact_label, field: label}
system:
  name: test-guest
  component: system.wasm
";

/// A case that the test guest answers rightly, after doing what `order` says. Its input is unlike
/// any other's, so it gets its own call.
pub fn answering(id: impl ToString, mut order: Value) -> Value {
    order["label"] = json!("yes");
    order["nonce"] = json!(id.to_string());
    json!({"id": id.to_string(), "input": order, "expected": {"label": "yes"}})
}

pub fn passing(count: usize, order: Value) -> Vec<Value> {
    (0..count).map(|id| answering(id, order.clone())).collect()
}

/// A project in a temporary folder, with a user of its own.
pub struct Project {
    scratch: TempDir,
    cache: PathBuf,
    keeps_environment: bool,
    variables: Vec<(String, String)>,
}

impl Project {
    pub fn empty() -> Self {
        let scratch = TempDir::new().unwrap();
        fs::create_dir(scratch.path().join("project")).unwrap();
        // Shared, so that each component is compiled once.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("user-cache");
        Self { scratch, cache, keeps_environment: false, variables: Vec::new() }
    }

    /// The test guest on these cases, with the rule `floor` at 0.5.
    pub fn new(cases: &[Value]) -> Self {
        let project = Self::empty();
        project.write("system.wasm", fs::read(checkout("tests/guest/system.wasm")).unwrap());
        project.write("oloproof.yaml", CONFIG).cases(cases).rule("min: 0.5");
        project
    }

    /// Cases that pass, cases that fail, and cases that get no answer.
    pub fn scoring(passed: usize, failed: usize, missing: usize) -> Self {
        let mut cases = passing(passed + failed + missing, json!({}));
        for case in &mut cases[passed..passed + failed] {
            case["expected"]["label"] = json!("no");
        }
        for case in &mut cases[passed + failed..] {
            case["input"]["mode"] = json!("fail");
        }
        Self::new(&cases)
    }

    /// A Python system with this `app.py`, on one case whose expected label is `yes`.
    pub fn python(app: &str) -> Self {
        let project = Self::new(&passing(1, json!({}))).with_toolchains();
        project.edit("oloproof.yaml", "component: system.wasm", "callable: app:answer");
        project.write("app.py", app).rule("max_failures: 0");
        project
    }

    /// A copy of a project in the checkout.
    pub fn copy_of(folder: &str) -> Self {
        let project = Self::empty();
        project.copy_in(folder, ".");
        project
    }

    pub fn copy_in(&self, folder: &str, to: &str) -> &Self {
        let is_source = |entry: &walkdir::DirEntry| {
            let left_behind =
                ["target", ".oloproof", "data", "dist", "node_modules", "__pycache__"];
            !left_behind.iter().any(|name| entry.file_name() == *name)
        };
        for entry in walkdir::WalkDir::new(checkout(folder)).into_iter().filter_entry(is_source) {
            let entry = entry.unwrap();
            if entry.file_type().is_file() {
                let name = format!("{to}/{}", entry.relative_path().display());
                self.write(&name, fs::read(entry.path()).unwrap());
            }
        }
        self
    }

    /// Keeps the environment, by which toolchains find themselves and their registries.
    pub fn with_toolchains(mut self) -> Self {
        self.keeps_environment = true;
        self.variables.push(("VIRTUAL_ENV".into(), String::new()));
        self
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// With consent for all that it asks, and the canary in the variable `KEY`.
    pub fn trusted(self) -> Self {
        self.with_variable("OLOPROOF_TRUST", "1").with_variable("KEY", CANARY)
    }

    /// Puts these keys in place of the system's component.
    pub fn answered_by(&self, keys: &str) -> &Self {
        self.edit("oloproof.yaml", "component: system.wasm", keys)
    }

    /// Asserts that the canary is in none of `printed`, the reports and the files of the project and its store.
    #[track_caller]
    pub fn assert_no_canary(&self, printed: &Output) {
        let reports = ["inspect latest --failures --json", "inspect latest", "runs --json"];
        let mut texts = vec![format!("{printed:?}")];
        texts.extend(reports.map(|arguments| format!("{:?}", self.run(arguments))));
        let files = walkdir::WalkDir::new(self.scratch.path()).into_iter().map(Result::unwrap);
        for file in files.filter(|entry| entry.file_type().is_file() && entry.file_name() != ".env")
        {
            texts.push(String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into());
        }
        // The first part is in every spelling. The second is in a key that a test has cut in two.
        let has_canary = |text: &String| text.contains("sk-canary") || text.contains("nary/7f3a");
        assert!(!texts.iter().any(has_canary), "the canary has leaked");
    }

    /// Adds the test judge as the criterion `judged`, with these further keys.
    pub fn judge(&self, keys: &str) -> &Self {
        self.write("judge.wasm", fs::read(checkout("tests/guest/judge.wasm")).unwrap());
        self.custom(&format!("criterion: judged, component: judge.wasm, {keys}"))
    }

    /// Adds a custom judge, as the first evaluator.
    pub fn custom(&self, keys: &str) -> &Self {
        self.first_evaluator(&format!("type: custom, {keys}"))
    }

    pub fn first_evaluator(&self, keys: &str) -> &Self {
        self.edit("oloproof.yaml", "evaluators:\n", &format!("evaluators:\n  - {{{keys}}}\n"))
    }

    pub fn with_own_cache(mut self) -> Self {
        self.cache = self.scratch.path().join("cache");
        self
    }

    /// `../name` is outside the project, and still temporary.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("project").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(old), "no {old:?} in:\n{text}");
        self.write(name, text.replacen(old, new, 1))
    }

    pub fn cases(&self, cases: &[Value]) -> &Self {
        self.write("cases.jsonl", cases.iter().map(|case| format!("{case}\n")).collect::<String>())
    }

    /// Adds a line under `system`.
    pub fn system(&self, line: &str) -> &Self {
        self.edit("oloproof.yaml", "system:\n", &format!("system:\n  {line}\n"))
    }

    /// Adds a line at the top level.
    pub fn setting(&self, line: &str) -> &Self {
        self.write("oloproof.yaml", self.read("oloproof.yaml") + line + "\n")
    }

    /// Adds keys to the evaluator.
    pub fn evaluator(&self, keys: &str) -> &Self {
        self.edit("oloproof.yaml", "field: label", &format!("field: label, {keys}"))
    }

    pub fn dataset(&self, value: &str) -> &Self {
        self.edit("oloproof.yaml", "dataset: cases.jsonl", &format!("dataset: {value}"))
    }

    pub fn rule(&self, keys: &str) -> &Self {
        self.write(
            "release.yaml",
            format!("rules:\n  - {{id: floor, metric: exact_label, {keys}}}\n"),
        )
    }

    /// Adds a line to the policy.
    pub fn policy(&self, line: &str) -> &Self {
        self.write("release.yaml", self.read("release.yaml") + line + "\n")
    }

    pub fn environment(&self) -> [(&str, PathBuf); 3] {
        [
            ("PATH", std::env::var_os("PATH").unwrap().into()),
            ("XDG_CACHE_HOME", self.cache.clone()),
            ("XDG_DATA_HOME", self.scratch.path().join("data")),
        ]
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments.split(' '));
        command
    }

    /// Runs a script in which `oloproof` is the binary.
    pub fn shell(&self, script: &str) -> Output {
        let folder = Path::new(BINARY).parent().unwrap().display();
        let script = format!("PATH='{folder}':$PATH\n{script}");
        self.program("bash").args(["-e", "-c", &script]).output().unwrap().into()
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(self.path(""));
        if !self.keeps_environment {
            command.env_clear();
        }
        command.envs(self.environment()).env_remove("OLOPROOF_HOME").env_remove("OLOPROOF_TRUST");
        command.envs(self.variables.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap().into()
    }

    /// A case of the latest run.
    #[track_caller]
    pub fn case(&self, id: impl std::fmt::Display) -> Value {
        self.run(&format!("inspect latest --json --case {id}")).exits(0).document()
    }

    #[track_caller]
    pub fn output(&self, id: impl std::fmt::Display) -> Value {
        let execution = self.case(id)["execution"].take();
        assert_eq!(execution["status"], "OK", "{execution}");
        execution["output"].clone()
    }

    #[track_caller]
    pub fn assert_error(&self, id: impl std::fmt::Display, kind: &str, words: &str) {
        let error = &self.case(id)["execution"]["error"];
        assert_eq!(error["kind"], kind, "{error}");
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }

    /// Asserts that `run` exits 2 with all these words, and starts no run.
    #[track_caller]
    pub fn refuses(&self, words: &[&str]) {
        let mut refusal = self.run("run").exits(2).says("Configuration error: ").says("fix: ");
        for words in words {
            refusal = refusal.says(words);
        }
        assert_eq!(self.run("runs").stdout, "");
    }
}
