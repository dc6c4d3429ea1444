//! Converts a native module from its authors' wheel for Emscripten, so that the runtime can link it.
//!
//! Nobody supports this mix of ABIs, and a struct that is laid out differently would not show when
//! it is linked. So only tested packages are converted, and they may import only what was checked.

use anyhow::{Result, bail, ensure};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{CodeSection, Encode, ImportSection, Instruction, Module, RawSection};
use wasmparser::{FunctionBody, Operator, Parser, Payload, TypeRef};

/// How the name of a native module ends in the runtime.
pub const SUFFIX: &str = "cpython-314-wasm32-wasi.so";

/// The functions of the C library that take and return the same on both platforms.
const CHECKED: &str = "__errno_location abort calloc free getcwd getentropy getenv malloc memchr memcmp memcpy \
    memmove memset posix_memalign realloc strerror_r strlen sysconf write writev \
    ceil floor fmod pow round trunc \
    pthread_cond_destroy pthread_cond_init pthread_cond_signal pthread_cond_wait \
    pthread_condattr_destroy pthread_condattr_init pthread_mutex_destroy pthread_mutex_init \
    pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_mutexattr_destroy \
    pthread_mutexattr_init pthread_mutexattr_settype";
/// The functions that `emscripten.wat` stands in for, under names that start with `emscripten_`.
const REPLACED: [&str; 5] = [
    "_Unwind_DeleteException",
    "_Unwind_RaiseException",
    "__multi3",
    "clock_gettime",
    "pthread_condattr_setclock",
];

/// The library that converted modules are linked with.
pub fn support_library() -> Result<Vec<u8>> {
    Ok(wat::parse_str(include_str!("emscripten.wat"))?)
}

pub fn convert(library: &[u8]) -> Result<Vec<u8>> {
    let (mut module, mut code, mut bodies_left) = (Module::new(), CodeSection::new(), 0);
    let mut own = Vec::new();
    for payload in Parser::new(0).parse_all(library) {
        if let Payload::ExportSection(exports) = payload? {
            own = exports.into_iter().map(|export| Ok(export?.name)).collect::<Result<_>>()?;
        }
    }
    for payload in Parser::new(0).parse_all(library) {
        match payload? {
            Payload::ImportSection(imports) => {
                let mut section = ImportSection::new();
                for import in imports.into_imports() {
                    let wasmparser::Import { module, name, ty } = import?;
                    let is_python = name.trim_start_matches('_').starts_with("Py");
                    let name = match ty {
                        TypeRef::Tag(_) => continue,
                        _ if REPLACED.contains(&name) => format!("emscripten_{name}"),
                        _ if is_python || own.contains(&name) => name.into(),
                        TypeRef::Memory(_) | TypeRef::Table(_) | TypeRef::Global(_)
                            if module == "env" =>
                        {
                            name.into()
                        }
                        _ if CHECKED.split_whitespace().any(|checked| checked == name) => {
                            name.into()
                        }
                        _ => bail!("it needs `{name}`, which has not been checked in the sandbox"),
                    };
                    section.import(module, &name, RoundtripReencoder.entity_type(ty)?);
                }
                module.section(&section);
            }
            Payload::CodeSectionStart { count, .. } => bodies_left = count,
            Payload::CodeSectionEntry(body) => {
                code.raw(&without_exceptions(&body, library)?);
                bodies_left -= 1;
                if bodies_left == 0 {
                    module.section(&code);
                }
            }
            Payload::TagSection(_) => bail!("it defines exceptions of its own"),
            other => {
                if let Some((id, range)) = other.as_section() {
                    module.section(&RawSection { id, data: &library[range] });
                }
            }
        }
    }
    Ok(module.finish())
}

/// Removes the legacy instructions for exceptions, which wasmtime refuses. Only a Rust panic throws,
/// and it becomes a trap.
fn without_exceptions(body: &FunctionBody, library: &[u8]) -> Result<Vec<u8>> {
    const BLOCK: u8 = 0x02;
    let mut operators = body.get_operators_reader()?;
    let mut bytes = library[body.range().start..operators.original_position()].to_vec();
    // While handlers are being left out, how many blocks are open inside them.
    let mut skipping: Option<u32> = None;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let written = &library[start..operators.original_position()];
        match (&mut skipping, operator) {
            (Some(0), Operator::End) | (None, Operator::Delegate { .. }) => {
                skipping = None;
                Instruction::End.encode(&mut bytes);
            }
            (Some(depth), Operator::End | Operator::Delegate { .. }) => *depth -= 1,
            (
                Some(depth),
                Operator::Block { .. }
                | Operator::Loop { .. }
                | Operator::If { .. }
                | Operator::Try { .. },
            ) => *depth += 1,
            (Some(_), _) => {}
            (None, Operator::Try { .. }) => bytes.extend([&[BLOCK], &written[1..]].concat()),
            (None, Operator::Catch { .. } | Operator::CatchAll) => skipping = Some(0),
            (None, Operator::Throw { .. } | Operator::Rethrow { .. }) => {
                Instruction::Unreachable.encode(&mut bytes)
            }
            (None, operator) => {
                ensure!(
                    !matches!(operator, Operator::TryTable { .. } | Operator::ThrowRef),
                    "it uses a newer kind of exceptions"
                );
                bytes.extend_from_slice(written);
            }
        }
    }
    Ok(bytes)
}
