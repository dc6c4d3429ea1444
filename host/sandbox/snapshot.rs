//! Snapshots of an interpreter's memory, from which every case gets a fresh instance.
//!
//! In the Python runtime, the first core module holds the memory, the table and the globals, and
//! the code is in the others. [`split`] makes that module an import, the *image*. The code then
//! compiles once, and a snapshot is only a new image.

use anyhow::{Context, Result, bail};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, Component, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentImportSection, ComponentSectionId,
    ComponentTypeRef, ComponentTypeSection, ComponentValType, ConstExpr, CoreTypeSection,
    DataSection, Encode, EntityType, ExportKind, InstanceSection, MemorySection, Module, ModuleArg,
    ModuleType, PrimitiveValType, RawSection, SectionId,
};
use wasmparser::types::Types;
use wasmparser::{ExternalKind, Parser, Payload, TypeRef, ValidPayload, Validator, WasmFeatures};

use super::sections::raw_sections;

/// The name under which a split component imports its image.
pub const IMAGE: &str = "image";
/// The function by which a split component hands over its memory.
pub const READ_MEMORY: &str = "read-memory";
const PAGE_BYTES: usize = 64 << 10;

/// Has the C library and the WASI adapter forget their handles, which mean nothing in another
/// instance. Then returns the address of the pair (0, size of the memory).
const ACCESSOR: &str = r#"(module
    (import "image" "memory" (memory 0))
    (import "adapter" "reset_adapter_state" (func $reset_adapter))
    (import "libc" "__wasilibc_reset_preopens" (func $reset_libc))
    (func (export "read") (result i32)
        (call $reset_adapter)
        (call $reset_libc)
        (i32.store (i32.const 0) (i32.const 0))
        (i32.store (i32.const 4) (i32.shl (memory.size) (i32.const 16)))
        (i32.const 0)))"#;

/// Splits the Python runtime into a component that imports its image, and its first image.
pub fn split(component: &[u8]) -> Result<(Vec<u8>, &[u8])> {
    let (mut code, mut image) = (Component::new(), None);
    for (id, data) in raw_sections(component)? {
        if id == ComponentSectionId::CoreModule as u8 && image.is_none() {
            let (mut types, mut imports) = (CoreTypeSection::new(), ComponentImportSection::new());
            types.ty().module(&type_of(data)?);
            code.section(&types).section(imports.import(IMAGE, ComponentTypeRef::Module(0)));
            image = Some(data);
        } else {
            code.section(&RawSection { id, data });
        }
    }
    add_accessor(&mut code, &types_in(component)?)?;
    Ok((code.finish(), image.context("the runtime has no core module")?))
}

/// Returns an image like `image`, with other contents in its memory.
pub fn with_memory(image: &[u8], memory: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    for (id, data) in raw_sections(image)? {
        if id == SectionId::Memory as u8 {
            let minimum = (memory.len() / PAGE_BYTES) as u64;
            let size = wasm_encoder::MemoryType {
                minimum,
                maximum: None,
                memory64: false,
                shared: false,
                page_size_log2: None,
            };
            module.section(MemorySection::new().memory(size));
        } else if id != SectionId::Data as u8 && id != SectionId::DataCount as u8 {
            module.section(&RawSection { id, data });
        }
    }
    // The section is framed here, since the encoder would copy the memory byte by byte.
    let (mut bytes, mut empty) = (module.finish(), Vec::new());
    DataSection::new().active(0, &ConstExpr::i32_const(0), []).encode(&mut empty);
    let mut head = empty[1..empty.len() - 1].to_vec();
    memory.len().encode(&mut head);
    bytes.push(SectionId::Data as u8);
    (head.len() + memory.len()).encode(&mut bytes);
    bytes.extend_from_slice(&head);
    bytes.extend_from_slice(memory);
    Ok(bytes)
}

/// The type of a core module: its imports and its exports.
fn type_of(module: &[u8]) -> Result<ModuleType> {
    let (mut declared, mut same) = (ModuleType::new(), RoundtripReencoder);
    let (mut functions, mut tables, mut memories, mut globals) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::TypeSection(types) => {
                for function in types.into_iter_err_on_gc_types() {
                    declared.ty().func_type(&same.func_type(function?)?);
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    let TypeRef::Func(function) = import.ty else {
                        bail!("the image imports more than functions")
                    };
                    functions.push(function);
                    declared.import(import.module, import.name, EntityType::Function(function));
                }
            }
            Payload::FunctionSection(section) => {
                functions.extend(section.into_iter().collect::<Result<Vec<_>, _>>()?)
            }
            Payload::TableSection(section) => {
                tables = section.into_iter().collect::<Result<_, _>>()?
            }
            Payload::MemorySection(section) => {
                memories = section.into_iter().collect::<Result<_, _>>()?
            }
            Payload::GlobalSection(section) => {
                globals = section.into_iter().collect::<Result<_, _>>()?
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    let at = export.index as usize;
                    declared.export(
                        export.name,
                        match export.kind {
                            ExternalKind::Table => same.table_type(tables[at].ty)?.into(),
                            ExternalKind::Memory => same.memory_type(memories[at])?.into(),
                            ExternalKind::Global => same.global_type(globals[at].ty)?.into(),
                            _ => EntityType::Function(functions[at]),
                        },
                    );
                }
            }
            _ => {}
        }
    }
    Ok(declared)
}

/// The types and the index spaces of a component. Its function bodies are not checked.
fn types_in(component: &[u8]) -> Result<Types> {
    let (mut validator, mut outermost) = (Validator::new_with_features(WasmFeatures::all()), None);
    for payload in Parser::new(0).parse_all(component) {
        if let ValidPayload::End(types) = validator.payload(&payload?)? {
            outermost = Some(types);
        }
    }
    outermost.context("the runtime is empty")
}

/// Exports [`ACCESSOR`] as [`READ_MEMORY`]. The host has no other way to a component's memory.
fn add_accessor(code: &mut Component, types: &Types) -> Result<()> {
    let types = types.as_ref();
    let instance_with = |name: &str| {
        let has_it =
            |index: &u32| types[types.core_instance_at(*index)].exports(types).contains_key(name);
        (0..types.core_instance_count())
            .find(has_it)
            .with_context(|| format!("the runtime has no `{name}`"))
    };
    let image = instance_with("__stack_high")?;
    let arguments = [
        ("image", image),
        ("adapter", instance_with("reset_adapter_state")?),
        ("libc", instance_with("__wasilibc_reset_preopens")?),
    ];
    code.section(&RawSection {
        id: ComponentSectionId::CoreModule as u8,
        data: &wat::parse_str(ACCESSOR)?,
    });
    code.section(InstanceSection::new().instantiate(
        types.module_count(),
        arguments.map(|(name, index)| (name, ModuleArg::Instance(index))),
    ));
    code.section(
        ComponentAliasSection::new()
            .alias(Alias::CoreInstanceExport {
                instance: types.core_instance_count(),
                kind: ExportKind::Func,
                name: "read",
            })
            .alias(Alias::CoreInstanceExport {
                instance: image,
                kind: ExportKind::Memory,
                name: "memory",
            }),
    );
    let (mut signature, list) = (ComponentTypeSection::new(), types.component_type_count());
    signature.defined_type().list(PrimitiveValType::U8);
    signature
        .function()
        .params::<_, ComponentValType>([])
        .result(Some(ComponentValType::Type(list)));
    code.section(&signature);
    code.section(CanonicalFunctionSection::new().lift(
        types.function_count(),
        list + 1,
        [CanonicalOption::Memory(types.memory_count())],
    ));
    code.section(ComponentExportSection::new().export(
        READ_MEMORY,
        ComponentExportKind::Func,
        types.component_function_count(),
        None,
    ));
    Ok(())
}
