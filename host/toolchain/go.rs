//! Building a Go module into a WASI command.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::language::{Build, BuildOutput};
use super::tool::GO;

pub const BUILDER: &str = "go-wasip1";

pub fn build(build: &Build) -> Result<BuildOutput> {
    let scratch = tempfile::tempdir()?;
    let module = scratch.path().join("main.wasm");
    let go = || {
        let mut command = GO.command();
        command.current_dir(build.source).envs([
            ("GOOS", "wasip1"),
            ("GOARCH", "wasm"),
            ("CGO_ENABLED", "0"),
        ]);
        command
    };
    let fix = "see Go's messages above; WASI needs Go 1.21 or later, and a `package main`";
    // The file gets handed to others, so it holds no path of this machine and no commit.
    let flags = [
        "build",
        "-buildmode=exe",
        "-trimpath",
        "-buildvcs=false",
        "-ldflags=-s -w -buildid=",
        "-o",
    ];
    GO.build(go().args(flags).arg(&module), build.named, fix)?;
    // A module from a registry has a version, and go.sum pins its contents.
    let local = "{{with .Module}}{{if or .Main (and .Replace (not .Replace.Version))}}{{$.Dir}}{{end}}{{end}}";
    let folders = GO.build(go().args(["list", "-deps", "-f", local]), build.named, fix)?;
    let inputs = folders.lines().map(PathBuf::from).collect();
    Ok(BuildOutput { component: fs::read(module)?, builder: BUILDER.into(), inputs, bundle: None })
}
