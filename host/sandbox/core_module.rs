//! Turns a core WebAssembly module into a component.

use anyhow::{Result, bail};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_bindgen_core::wit_parser::Resolve;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

pub(super) const HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// Makes a component of a module that exports the functions of a world of the contract. Returns `None`
/// for a module with a plain `main`, which runs as it is: the adapter would lose its exit code, and
/// Go's runtime overwrites the adapter's memory.
pub fn wrap(module: &[u8]) -> Result<Option<Vec<u8>>> {
    let (mut has_main, mut has_types, mut world) = (false, false, None);
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::CustomSection(section) => {
                has_types |= section.name().starts_with("component-type")
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    match export?.name {
                        "_start" => has_main = true,
                        name if name.starts_with("oloproof:eval/answerer@") => {
                            world = Some("agent")
                        }
                        name if name.starts_with("oloproof:eval/simulator@") => {
                            world = Some("environment")
                        }
                        name if name.starts_with("oloproof:eval/evaluator@") => {
                            world = Some("judge")
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    let mut module = module.to_vec();
    match world {
        None if has_main => return Ok(None),
        None => {
            bail!("it is a core module with no `main`, and exports no function of wit/eval.wit")
        }
        Some(world) if !has_types => {
            let mut resolve = Resolve::default();
            let package = resolve.push_str("eval.wit", include_str!("../../wit/eval.wit"))?;
            let world = resolve.select_world(&[package], Some(world))?;
            embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
        }
        Some(_) => {}
    }
    // A C library uses WASI 0.1, which the adapter turns into 0.2.
    (ComponentEncoder::default().validate(true).module(&module)?)
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
        .map(Some)
}
