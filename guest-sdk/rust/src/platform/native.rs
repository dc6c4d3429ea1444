//! The platform under unit tests: the standard library, and no host to report to.

use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use crate::{Artifact, Error, Result, Usage, http, model};

pub use std::fs::read;
pub use std::thread::sleep;

pub fn list(path: &str) -> io::Result<Vec<String>> {
    std::fs::read_dir(path)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

pub fn now() -> SystemTime {
    SystemTime::now()
}

pub fn monotonic() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

pub fn write_log(text: &str) {
    eprint!("{text}");
}

pub fn record_usage(_usage: &Usage) {}

pub fn record_artifact(_artifact: &Artifact) {}

pub fn complete(model: &str, _request: model::Request) -> Result<model::Reply> {
    Err(Error::failed(format!("outside the sandbox there is no model `{model}`; use `with_model`")))
}

pub fn send(_request: &http::Request) -> Result<http::Response> {
    Err(Error::failed("outside the sandbox there is no host to send a request"))
}

pub fn list_tools() -> Vec<model::Tool> {
    Vec::new()
}

pub fn call_tool(name: &str, _arguments: &str) -> crate::ToolOutput {
    crate::ToolOutput {
        content: format!("Error: outside the sandbox there is no tool `{name}`"),
        is_error: true,
    }
}
