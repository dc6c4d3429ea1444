//! Guests in WebAssembly text, for what the Rust SDK cannot express.

use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

const WORLDS: &str = "
    package tests:guests;
    world system { include oloproof:eval/system@0.1.0; }
    world judge { include oloproof:eval/judge@0.1.0; }
    world with-resource {
        include oloproof:eval/system@0.1.0;
        export things: interface { resource thing; }
    }";

const MEMORY: &str = r#"
    (memory (export "memory") 1)
    (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 4096))"#;

/// A system that has `items` in its module, runs `code`, and then answers `answer`.
pub fn system(items: &str, code: &str, answer: &str) -> Vec<u8> {
    let world = if items.contains("[resource-new]") { "with-resource" } else { "system" };
    component(&system_module(items, code, answer), world)
}

/// The core module of [`system`], as text.
pub fn system_module(items: &str, code: &str, answer: &str) -> String {
    let (imports, items) = if items.starts_with("(import") { (items, "") } else { ("", items) };
    let length = answer.len();
    format!(
        r#"(module {imports} {MEMORY} {items}
            (data (i32.const 1024) {answer:?})
            (func (export "oloproof:eval/answerer@0.1.0#describe") (result i32) (i32.const 0))
            (func (export "oloproof:eval/answerer@0.1.0#answer")
                (param i32 i32 i32 i32 i32 i32) (result i32)
                {code}
                (i32.store (i32.const 72) (i32.const 1024))
                (i32.store (i32.const 76) (i32.const {length}))
                (i32.const 64)))"#
    )
}

pub fn judge() -> Vec<u8> {
    let parameters = |count| "i32 ".repeat(count);
    let module = format!(
        r#"(module {MEMORY}
            (func (export "oloproof:eval/evaluator@0.1.0#applies")
                (param {}) (result i32) unreachable)
            (func (export "oloproof:eval/evaluator@0.1.0#evaluate")
                (param {}) (result i32) unreachable))"#,
        parameters(9),
        parameters(14)
    );
    component(&module, "judge")
}

fn component(module: &str, world: &str) -> Vec<u8> {
    let mut resolve = Resolve::default();
    resolve.push_str("eval.wit", include_str!("../../../wit/eval.wit")).unwrap();
    let package = resolve.push_str("worlds.wit", WORLDS).unwrap();
    let world = resolve.select_world(&[package], Some(world)).unwrap();
    let mut module = wat::parse_str(module).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default().validate(true).module(&module).unwrap().encode().unwrap()
}
