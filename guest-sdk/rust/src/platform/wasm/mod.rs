//! The platform in the sandbox. It calls WASI directly, which works on both wasm targets.

mod http;
mod model;

use std::io;
use std::time::{Duration, SystemTime};

use wasip2::cli::{environment, stderr};
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags};

pub use http::send;
pub use model::complete;

use crate::ToolOutput;
use crate::export::system::bindings::oloproof::eval::{recorder, tools};
use crate::model::Tool;
use crate::{Artifact, Usage};

/// The most that WASI lets `blocking-write-and-flush` take.
const WRITE_CHUNK: usize = 4096;
const READ_CHUNK: u64 = 1 << 20;

pub fn read(path: &str) -> io::Result<Vec<u8>> {
    let file = open(path, OpenFlags::empty())?;
    let mut contents = Vec::new();
    loop {
        let (chunk, ended) = file.read(READ_CHUNK, contents.len() as u64).map_err(file_error)?;
        contents.extend(chunk);
        if ended {
            return Ok(contents);
        }
    }
}

pub fn list(path: &str) -> io::Result<Vec<String>> {
    let folder = open(path, OpenFlags::DIRECTORY)?;
    let entries = folder.read_directory().map_err(file_error)?;
    let mut names = Vec::new();
    while let Some(entry) = entries.read_directory_entry().map_err(file_error)? {
        names.push(entry.name);
    }
    Ok(names)
}

fn open(path: &str, flags: OpenFlags) -> io::Result<Descriptor> {
    let not_granted = || {
        let advice =
            format!("the sandbox has no such file; add `files: [{path}]` in oloproof.yaml");
        io::Error::new(io::ErrorKind::NotFound, advice)
    };
    let folders = preopens::get_directories();
    let of_case = folders.iter().filter(|(_, name)| name != ".").find_map(|(folder, name)| {
        Some((folder, path.strip_prefix(name.as_str())?.strip_prefix('/')?))
    });
    // The host places a file from outside the project at its path less any leading `/` or `../`.
    let of_project = || {
        let (folder, _) = folders.iter().find(|(_, name)| name == ".")?;
        Some((folder, path.trim_start_matches('/').trim_start_matches("../")))
    };
    let (root, inside) = of_case.or_else(of_project).ok_or_else(not_granted)?;
    root.open_at(PathFlags::empty(), inside, flags, DescriptorFlags::READ).map_err(
        |code| match code {
            ErrorCode::NoEntry => not_granted(),
            other => file_error(other),
        },
    )
}

fn file_error(code: ErrorCode) -> io::Error {
    io::Error::other(code.name())
}

pub fn sleep(duration: Duration) {
    let nanoseconds = duration.as_nanos().try_into().unwrap_or(u64::MAX);
    monotonic_clock::subscribe_duration(nanoseconds).block();
}

pub fn now() -> SystemTime {
    let now = wall_clock::now();
    SystemTime::UNIX_EPOCH + Duration::new(now.seconds, now.nanoseconds)
}

pub fn monotonic() -> Duration {
    Duration::from_nanos(monotonic_clock::now())
}

pub fn env_var(name: &str) -> Option<String> {
    environment::get_environment()
        .into_iter()
        .find_map(|(key, value)| (key == name).then_some(value))
}

pub fn write_log(text: &str) {
    let stream = stderr::get_stderr();
    for chunk in text.as_bytes().chunks(WRITE_CHUNK) {
        // A log that cannot be written is no reason to lose the answer.
        let _ = stream.blocking_write_and_flush(chunk);
    }
}

pub fn record_usage(usage: &Usage) {
    recorder::record_usage(&recorder::Usage {
        model: usage.model.clone(),
        input_tokens: usage.input_tokens,
        output_tokens: usage.output_tokens,
        cost_usd: usage.cost_usd,
    });
}

pub fn record_artifact(artifact: &Artifact) {
    recorder::record_artifact(&recorder::Artifact {
        kind: artifact.kind.clone(),
        payload: artifact.payload.to_string(),
    });
}

pub fn list_tools() -> Vec<Tool> {
    let tool = |tools::Tool { name, description, parameters }| Tool {
        name,
        description,
        parameters: serde_json::from_str(&parameters).unwrap_or_default(),
    };
    tools::list_tools().into_iter().map(tool).collect()
}

pub fn call_tool(name: &str, arguments: &str) -> ToolOutput {
    let tools::ToolOutput { content, is_error } = tools::call_tool(name, arguments);
    ToolOutput { content, is_error }
}
