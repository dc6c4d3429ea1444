//! Links an interpreter's core modules into one, ahead of time.
//!
//! componentize-py makes a module of each shared library, so every instance would resolve thousands
//! of imports and fill a large table again. The result imports its memory as a module, the
//! [image](super::snapshot). Only an interpreter that we build comes here, never a user's component.

mod graph;
mod merge;

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;

use anyhow::{Context, Result};
use wasm_encoder::reencode::{Error, Reencode, ReencodeComponent};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, Component, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentImportSection, ComponentSection,
    ComponentSectionId, ComponentTypeRef, ComponentTypeSection, ComponentValType, CoreTypeSection,
    ExportKind, InstanceSection, MemoryType, ModuleArg, ModuleSection, ModuleType,
    PrimitiveValType, RawSection,
};
use wasmparser::types::Types;
use wasmparser::{
    CanonicalFunction, ComponentAlias, Parser, ValidPayload, Validator, WasmFeatures,
};

use super::sections::raw_sections;
use graph::{Graph, Item, Kind, entries};
use merge::{ARGUMENTS, Merger};

/// The name under which the linked runtime imports its image.
pub const IMAGE: &str = "image";
/// The one export of an image.
pub const MEMORY: &str = "memory";
/// The function by which the linked runtime hands over its memory. The host has no other way to it.
pub const READ_MEMORY: &str = "read-memory";
pub const ANY_MEMORY: MemoryType =
    MemoryType { minimum: 0, maximum: None, memory64: false, shared: false, page_size_log2: None };

/// Makes the module of [`READ_MEMORY`]. That calls `resets`, since handles mean nothing in another
/// instance. Then it returns the address of the pair (0, size of the memory).
fn accessor(resets: &[&str]) -> wat::Result<Vec<u8>> {
    let imports =
        String::from_iter(resets.iter().map(|name| format!(r#"(import "" "{name}" (func))"#)));
    let calls = String::from_iter((0..resets.len()).map(|index| format!("(call {index})")));
    wat::parse_str(format!(
        r#"(module (import "" "{MEMORY}" (memory 0)) {imports}
            (func (export "{READ_MEMORY}") (result i32) {calls}
                (i32.store (i32.const 0) (i32.const 0))
                (i32.store (i32.const 4) (i32.shl (memory.size) (i32.const 16)))
                (i32.const 0)))"#
    ))
}

// The new component's first core instances. The second is the host's functions.
const IMAGE_INSTANCE: u32 = 0;
const MERGED_INSTANCE: u32 = 2;

/// Returns the runtime with its code in one core module, and without its memory.
pub fn link(runtime: &[u8], resets: &[&str]) -> Result<Vec<u8>> {
    use ComponentSectionId as Id;
    let (sections, accessor) = (raw_sections(runtime)?, accessor(resets)?);
    let mut graph = Graph::read(&sections)?;
    graph.instantiate(&accessor, |graph, import| graph.find(import.name))?;
    let (merger, host_functions) = Merger::new(&graph)?;
    let mut writer = Writer {
        graph: &graph,
        merger,
        bytes: Component::HEADER.into(),
        indexes: HashMap::new(),
        counts: [0; 4],
        instances: 0,
    };

    // Everything above the core level is copied. The core level is written anew before the first
    // lifted function, by when all that it takes from the host has been imported.
    let mut module_at = None;
    for &(id, data) in &sections {
        if id == Id::Alias as u8 {
            for alias in entries(data)? {
                if !matches!(alias, ComponentAlias::CoreInstanceExport { .. }) {
                    let alias = writer.component_alias(alias)?;
                    writer.add(ComponentAliasSection::new().alias(alias));
                }
            }
        } else if id == Id::CanonicalFunction as u8 {
            for function in entries(data)? {
                if matches!(function, CanonicalFunction::Lift { .. }) {
                    if module_at.is_none() {
                        module_at = Some(writer.add_instances(&host_functions)?);
                    }
                    writer.add_canonical(function)?;
                }
            }
        } else if ![Id::CoreCustom, Id::CoreModule, Id::CoreInstance].map(u8::from).contains(&id) {
            writer.add(&RawSection { id, data });
        }
    }
    writer.export_accessor(&types_in(runtime)?)?;

    let Writer { merger, mut bytes, .. } = writer;
    let rest = bytes.split_off(module_at.context("the runtime exports nothing")?);
    ModuleSection(&merger.finish()?).append_to_component(&mut bytes);
    Ok([bytes, rest].concat())
}

/// Writes the new component. A core item is declared when it is first used.
struct Writer<'a> {
    graph: &'a Graph<'a>,
    merger: Merger<'a>,
    bytes: Vec<u8>,
    indexes: HashMap<Item, u32>,
    /// How many items of each [`Kind`] have been declared, and how many core instances.
    counts: [u32; 4],
    instances: u32,
}

impl Writer<'_> {
    fn add(&mut self, section: &impl ComponentSection) {
        section.append_to_component(&mut self.bytes);
    }

    /// Instantiates the image, the merged module and then each late module. Returns the offset at which
    /// the merged module belongs, since it is whole only when all its exports are known.
    fn add_instances(&mut self, host_functions: &[Item]) -> Result<usize> {
        let mut types = CoreTypeSection::new();
        types.ty().module(ModuleType::new().export(MEMORY, ANY_MEMORY.into()));
        self.add(&types);
        self.add(ComponentImportSection::new().import(IMAGE, ComponentTypeRef::Module(0)));
        let module_at = self.bytes.len();
        let image = self.instantiate(0, []);
        let host = self.bundle(
            host_functions.iter().enumerate().map(|(index, item)| (index.to_string(), *item)),
        )?;
        self.instantiate(1, ARGUMENTS.into_iter().zip([host, image]));

        for (module, late) in (2..).zip(self.graph.instances.iter().filter(|it| it.is_late)) {
            let mut by_module = BTreeMap::<_, BTreeMap<_, _>>::new();
            for (import, item) in &late.imports {
                by_module.entry(import.module).or_default().insert(import.name.to_owned(), *item);
            }
            let arguments: Result<Vec<_>> = by_module
                .into_iter()
                .map(|(name, items)| Ok((name, self.bundle(items)?)))
                .collect();
            self.add(&RawSection { id: ComponentSectionId::CoreModule.into(), data: late.bytes });
            self.instantiate(module, arguments?);
        }
        Ok(module_at)
    }

    fn instantiate<'b>(
        &mut self,
        module: u32,
        arguments: impl IntoIterator<Item = (&'b str, u32)>,
    ) -> u32 {
        let arguments = Vec::from_iter(
            arguments.into_iter().map(|(name, index)| (name, ModuleArg::Instance(index))),
        );
        self.add_instance(InstanceSection::new().instantiate(module, arguments))
    }

    /// Adds an instance that only gives names to items.
    fn bundle(&mut self, items: impl IntoIterator<Item = (String, Item)>) -> Result<u32> {
        let mut exports = Vec::new();
        for (name, item) in items {
            exports.push((name, export_kind(item.kind()), self.index_of(item)?));
        }
        Ok(self.add_instance(InstanceSection::new().export_items(exports)))
    }

    fn add_instance(&mut self, section: &InstanceSection) -> u32 {
        self.add(section);
        self.instances += 1;
        self.instances - 1
    }

    fn add_canonical(&mut self, function: CanonicalFunction) -> Result<(), Error> {
        let mut section = CanonicalFunctionSection::new();
        self.parse_component_canonical(&mut section, function)?;
        self.add(&section);
        Ok(())
    }

    fn index_of(&mut self, item: Item) -> Result<u32, Error> {
        if let Some(index) = self.indexes.get(&item) {
            return Ok(*index);
        }
        let kind = item.kind();
        if let Item::Canonical(index) = item {
            self.add_canonical(self.graph.canonicals[index].clone())?;
        } else {
            let (instance, name) = match kind {
                Kind::Memory => (IMAGE_INSTANCE, MEMORY.into()),
                _ => (MERGED_INSTANCE, self.merger.export(item)),
            };
            self.add(ComponentAliasSection::new().alias(Alias::CoreInstanceExport {
                instance,
                kind: export_kind(kind),
                name: &name,
            }));
        }
        let index = self.counts[kind as usize];
        self.counts[kind as usize] += 1;
        self.indexes.insert(item, index);
        Ok(index)
    }

    /// Exports the function of [`accessor`]. `types` are those of the runtime as it was.
    fn export_accessor(&mut self, types: &Types) -> Result<()> {
        let (list, function) =
            (types.as_ref().component_type_count(), types.as_ref().component_function_count());
        let mut signature = ComponentTypeSection::new();
        signature.defined_type().list(PrimitiveValType::U8);
        signature
            .function()
            .params::<_, ComponentValType>([])
            .result(Some(ComponentValType::Type(list)));
        self.add(&signature);
        let (read, memory) = (
            self.index_of(self.graph.find(READ_MEMORY)?)?,
            self.index_of(self.graph.find(MEMORY)?)?,
        );
        self.add(CanonicalFunctionSection::new().lift(
            read,
            list + 1,
            [CanonicalOption::Memory(memory)],
        ));
        self.add(ComponentExportSection::new().export(
            READ_MEMORY,
            ComponentExportKind::Func,
            function,
            None,
        ));
        Ok(())
    }
}

impl Reencode for Writer<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        self.index_of(self.graph.spaces[Kind::Function as usize][index as usize])
    }

    fn memory_index(&mut self, index: u32) -> Result<u32, Error> {
        self.index_of(self.graph.spaces[Kind::Memory as usize][index as usize])
    }
}

impl ReencodeComponent for Writer<'_> {}

fn export_kind(kind: Kind) -> ExportKind {
    match kind {
        Kind::Function => ExportKind::Func,
        Kind::Table => ExportKind::Table,
        Kind::Memory => ExportKind::Memory,
        Kind::Global => ExportKind::Global,
    }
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
