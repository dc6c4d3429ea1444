//! Building a folder of C files into a component, with clang.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wit_bindgen_core::Files;
use wit_bindgen_core::wit_parser::Resolve;

use super::embedded;
use super::language::{Build, BuildOutput};
use super::tool::CLANG;
use crate::sandbox::core_module;

pub const TARGET: &str = "--target=wasm32-wasi";

/// Identifies the WIT files that a C build uses, for the component's stamp.
pub fn builder() -> String {
    embedded::digest("c", &["wit"]).to_string()
}

/// The names of the `.c` files directly in the folder.
pub fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut names: Vec<PathBuf> = (folder.read_dir().into_iter().flatten().flatten())
        .map(|entry| PathBuf::from(entry.file_name()))
        .filter(|name| name.extension().is_some_and(|extension| extension == "c"))
        .filter(|name| !name.to_string_lossy().starts_with('.'))
        // Prefix `./`, so that no name reads as an option.
        .map(|name| Path::new(".").join(name))
        .collect();
    names.sort();
    names
}

pub fn build(build: &Build) -> Result<BuildOutput> {
    let scratch = tempfile::tempdir()?;
    let bindings = write_bindings(build.role.world(), scratch.path())?;
    let clang = || {
        let mut command = CLANG.command();
        command.current_dir(build.source).args([TARGET, "-I"]).arg(scratch.path());
        command.args(sources(build.source));
        command
    };
    let fix =
        format!("see clang's messages above; if it lacks a part of itself, {}", CLANG.install);

    // `-MM` prints a makefile rule, in which a backslash escapes a space in a name.
    let rule = CLANG.build(clang().arg("-MM"), build.named, &fix)?.replace("\\ ", "\0");
    // Code that does not include the contract's header has a plain `main`.
    let uses_contract = rule.contains("oloproof.h");

    let module = scratch.path().join("module.wasm");
    let mut compile = clang();
    compile.args(["-O2", "-Wl,--strip-debug", "-Wl,--stack-first"]);
    compile.args(["-Wl,-z,stack-size=1048576", "-o"]).arg(&module);
    if uses_contract {
        compile.arg("-mexec-model=reactor").args(bindings);
    }
    CLANG.build(&mut compile, build.named, &fix)?;
    let module = fs::read(module)?;
    let wrapped = core_module::wrap(&module).map_err(|error| {
        let fix =
            format!("define every `exports_` function of oloproof.h, for a {}", build.role.world());
        build.named.error(format!("cannot be made a component: {error:#}"), fix)
    })?;
    let inputs = (rule.split_whitespace())
        .map(|name| build.source.join(name.replace('\0', " ")))
        .filter(|path| path.is_file() && !path.starts_with(scratch.path()))
        .collect();
    Ok(BuildOutput {
        component: wrapped.unwrap_or(module),
        builder: builder(),
        inputs,
        bundle: None,
    })
}

/// Writes `oloproof.h`, and returns the files to link with it.
fn write_bindings(world: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("eval.wit", embedded::CONTRACT)?;
    let world = resolve.select_world(&[package], Some(world))?;
    // One name for all worlds, so that a system and a judge can share code.
    let options =
        wit_bindgen_c::Opts { rename_world: Some("oloproof".into()), ..Default::default() };
    let mut files = Files::default();
    options.build().generate(&mut resolve, world, &mut files)?;
    files.iter().try_for_each(|(name, bytes)| embedded::write(&folder.join(name), bytes))?;
    let names = files.iter().map(|(name, _)| name).filter(|name| !name.ends_with(".h"));
    Ok(names.map(|name| folder.join(name)).collect())
}
