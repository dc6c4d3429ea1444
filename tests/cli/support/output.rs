use std::process;

use serde_json::Value;

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<process::Output> for Output {
    fn from(output: process::Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On either stream. Runs of spaces count as one, so a table's padding does not matter.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let squeezed = |text: &str| {
            text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
        };
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(squeezed(&all).contains(&squeezed(text)), "no {text:?} in:\n{all}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in {self:#?}"
        );
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    #[track_caller]
    pub fn document(&self) -> Value {
        let [document] = self.lines().try_into().expect("one line of JSON");
        document
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// How many judgments of a `run --json` on this criterion were not served from the cache.
    pub fn judge_calls(&self, criterion: &str) -> usize {
        let is_fresh =
            |event: &&Value| event["criterion"] == criterion && event["from_cache"] == false;
        self.events("case_judged").iter().filter(is_fresh).count()
    }

    /// How many cases of a `run --json` were not served from the cache.
    #[track_caller]
    pub fn calls(&self) -> usize {
        let executed = self.events("case_executed");
        assert!(!executed.is_empty(), "{self:#?}");
        executed.iter().filter(|event| event["from_cache"] == false).count()
    }
}
