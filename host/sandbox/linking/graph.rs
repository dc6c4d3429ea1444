//! Reads how a component's core modules are wired to each other.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use wasm_encoder::ComponentSectionId;
use wasmparser::{
    BinaryReader, CanonicalFunction, ComponentAlias, Element, Export, ExternalKind, FromReader,
    FuncType, FunctionBody, Global, Import, Parser, Payload, SectionLimited, TableType, TypeRef,
};

/// A core index space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    Table,
    Memory,
    Global,
}

/// One list for each [`Kind`].
pub type Spaces = [Vec<Item>; 4];

/// What an index leads to, through any number of imports and aliases.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    /// `index` counts the instance's own definitions of that kind, and not its imports.
    Defined { instance: usize, kind: Kind, index: usize },
    /// A function of the host, by its place in [`Graph::canonicals`].
    Canonical(usize),
}

/// An instance of a core module.
#[derive(Default)]
pub struct Instance<'a> {
    pub bytes: &'a [u8],
    pub types: Vec<FuncType>,
    pub imports: Vec<(Import<'a>, Item)>,
    imported: Spaces,
    /// The type of each of `bodies`.
    pub signatures: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub tables: Vec<TableType>,
    pub globals: Vec<Global<'a>>,
    pub elements: Vec<Element<'a>>,
    /// Whether it must be instantiated on its own, after the rest: it has a start function, or
    /// imports a function of the host that needs their memory and allocator.
    pub is_late: bool,
}

#[derive(Default)]
pub struct Graph<'a> {
    /// In the order of their instantiation.
    pub instances: Vec<Instance<'a>>,
    pub canonicals: Vec<CanonicalFunction>,
    /// The component's own core index spaces.
    pub spaces: Spaces,
    /// The exports of each of the component's core instances, including those that only rename items.
    exports: Vec<HashMap<&'a str, Item>>,
}

impl Item {
    pub fn kind(self) -> Kind {
        match self {
            Self::Defined { kind, .. } => kind,
            Self::Canonical(_) => Kind::Function,
        }
    }
}

impl<'a> Graph<'a> {
    pub fn read(sections: &[(u8, &'a [u8])]) -> Result<Self> {
        let (mut graph, mut modules) = (Self::default(), Vec::new());
        for &(id, data) in sections {
            if id == ComponentSectionId::CoreModule as u8 {
                modules.push(data);
            } else if id == ComponentSectionId::CoreInstance as u8 {
                for instance in entries(data)? {
                    graph.add_instance(instance, &modules)?;
                }
            } else if id == ComponentSectionId::Alias as u8 {
                for alias in entries(data)? {
                    if let ComponentAlias::CoreInstanceExport { instance_index, name, .. } = alias {
                        let item = graph.export(instance_index, name)?;
                        graph.spaces[item.kind() as usize].push(item);
                    }
                }
            } else if id == ComponentSectionId::CanonicalFunction as u8 {
                for function in entries(data)? {
                    if !matches!(function, CanonicalFunction::Lift { .. }) {
                        let item = Item::Canonical(graph.canonicals.len());
                        graph.spaces[Kind::Function as usize].push(item);
                        graph.canonicals.push(function);
                    }
                }
            }
        }
        Ok(graph)
    }

    /// Follows an index in the code of an instance.
    pub fn item(&self, instance: usize, kind: Kind, index: u32) -> Item {
        let imported = &self.instances[instance].imported[kind as usize];
        match (index as usize).checked_sub(imported.len()) {
            Some(index) => Item::Defined { instance, kind, index },
            None => imported[index as usize],
        }
    }

    /// The first item that any instance exports under `name`.
    pub fn find(&self, name: &str) -> Result<Item> {
        let found = self.exports.iter().find_map(|exports| exports.get(name));
        found.copied().with_context(|| format!("the runtime has no `{name}`"))
    }

    fn export(&self, instance: u32, name: &str) -> Result<Item> {
        let found = self.exports[instance as usize].get(name);
        found.copied().with_context(|| format!("a module of the runtime has no `{name}`"))
    }

    fn add_instance(
        &mut self,
        instance: wasmparser::Instance<'a>,
        modules: &[&'a [u8]],
    ) -> Result<()> {
        match instance {
            wasmparser::Instance::Instantiate { module_index, args } => {
                self.instantiate(modules[module_index as usize], |graph, import| {
                    let from = args.iter().find(|argument| argument.name == import.module);
                    graph.export(from.context("an import has no argument")?.index, import.name)
                })
            }
            wasmparser::Instance::FromExports(exports) => self
                .add_exports(&exports, |graph, kind, index| {
                    graph.spaces[kind as usize][index as usize]
                }),
        }
    }

    /// Adds an instance of the module in `bytes`. `resolve` finds each of its imports.
    pub fn instantiate(
        &mut self,
        bytes: &'a [u8],
        resolve: impl Fn(&Self, &Import) -> Result<Item>,
    ) -> Result<()> {
        let (mut instance, mut exports) = (Instance { bytes, ..Instance::default() }, Vec::new());
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(types) => {
                    instance.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        let item = resolve(self, &import)?;
                        instance.is_late |= self.needs_memory(item);
                        instance.imported[item.kind() as usize].push(item);
                        instance.imports.push((import, item));
                    }
                }
                Payload::FunctionSection(section) => instance.signatures = all(section)?,
                Payload::TableSection(section) => {
                    instance.tables = all(section)?.iter().map(|table| table.ty).collect()
                }
                Payload::GlobalSection(section) => instance.globals = all(section)?,
                Payload::ExportSection(section) => exports = all(section)?,
                Payload::ElementSection(section) => instance.elements = all(section)?,
                Payload::CodeSectionEntry(body) => instance.bodies.push(body),
                Payload::StartSection { .. } => instance.is_late = true,
                _ => {}
            }
        }
        let number = self.instances.len();
        self.instances.push(instance);
        self.add_exports(&exports, |graph, kind, index| graph.item(number, kind, index))
    }

    fn add_exports(
        &mut self,
        exports: &[Export<'a>],
        item: impl Fn(&Self, Kind, u32) -> Item,
    ) -> Result<()> {
        let mut named = HashMap::new();
        for export in exports {
            let kind = match export.kind {
                ExternalKind::Func => Kind::Function,
                ExternalKind::Table => Kind::Table,
                ExternalKind::Memory => Kind::Memory,
                ExternalKind::Global => Kind::Global,
                other => bail!("the runtime exports a {other:?}"),
            };
            named.insert(export.name, item(self, kind, export.index));
        }
        self.exports.push(named);
        Ok(())
    }

    fn needs_memory(&self, item: Item) -> bool {
        let Item::Canonical(index) = item else { return false };
        matches!(&self.canonicals[index], CanonicalFunction::Lower { options, .. } if !options.is_empty())
    }
}

impl Instance<'_> {
    /// The functions of the host that it imports, with their types.
    pub fn host_functions(&self) -> impl Iterator<Item = (Item, u32)> {
        self.imports.iter().filter_map(|&(import, item)| match (import.ty, item) {
            (TypeRef::Func(signature), Item::Canonical(_)) => Some((item, signature)),
            _ => None,
        })
    }
}

/// The entries of a section, from its contents.
pub fn entries<'a, T: FromReader<'a>>(data: &'a [u8]) -> wasmparser::Result<Vec<T>> {
    all(SectionLimited::new(BinaryReader::new(data, 0))?)
}

fn all<'a, T: FromReader<'a>>(section: SectionLimited<'a, T>) -> wasmparser::Result<Vec<T>> {
    section.into_iter().collect()
}
