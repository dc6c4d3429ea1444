//! Copies many core instances into one module, leaving out the code that nothing can reach.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, EntityType, ExportSection, FunctionSection,
    GlobalSection, GlobalType, ImportSection, Instruction, Module, TableSection, TypeSection,
};
use wasmparser::{FuncType, Operator};

use super::graph::{Graph, Item, Kind, Spaces};
use super::{ANY_MEMORY, MEMORY, export_kind};

/// The names under which the merged module imports the host's functions, and its memory.
pub const ARGUMENTS: [&str; 2] = ["host", "image"];

type Copied<T> = Result<T, Error<std::io::Error>>;

/// An item gets its index in the merged module when it is first used, and is copied later.
pub struct Merger<'a> {
    graph: &'a Graph<'a>,
    /// The instance whose indexes are being read.
    instance: usize,
    types: (TypeSection, HashMap<&'a FuncType, u32>),
    imports: ImportSection,
    exports: ExportSection,
    used: Spaces,
    indexes: HashMap<Item, u32>,
    written_globals: HashSet<Item>,
}

impl<'a> Merger<'a> {
    /// Also returns the host's functions that the module imports. Each is named by its place in that list.
    pub fn new(graph: &'a Graph<'a>) -> Result<(Self, Vec<Item>)> {
        let mut merger = Self {
            graph,
            instance: 0,
            types: Default::default(),
            imports: ImportSection::new(),
            exports: ExportSection::new(),
            used: Spaces::default(),
            indexes: HashMap::new(),
            written_globals: HashSet::new(),
        };
        for number in merger.merged() {
            merger.instance = number;
            for (item, signature) in graph.instances[number].host_functions() {
                if !merger.indexes.contains_key(&item) {
                    let (index, signature) = (merger.index_of(item), merger.type_index(signature)?);
                    merger.imports.import(
                        ARGUMENTS[0],
                        &index.to_string(),
                        EntityType::Function(signature),
                    );
                }
            }
        }
        merger.imports.import(ARGUMENTS[1], MEMORY, ANY_MEMORY);
        let imported = merger.used[Kind::Function as usize].clone();
        Ok((merger, imported))
    }

    /// Has the module export `item`, and returns the name.
    pub fn export(&mut self, item: Item) -> String {
        let (name, index) = (self.exports.len().to_string(), self.index_of(item));
        self.exports.export(&name, export_kind(item.kind()), index);
        name
    }

    pub fn finish(mut self) -> Result<Module> {
        let instances = &self.graph.instances;
        let mut elements = ElementSection::new();
        for number in self.merged() {
            self.instance = number;
            for element in &instances[number].elements {
                self.parse_element(&mut elements, element.clone())?;
            }
        }
        let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
        // The one import that is no function is the memory.
        let first = self.imports.len() - 1;
        while let Some(index) = self.enter(Kind::Function, first + code.len())? {
            let instance = &instances[self.instance];
            functions.function(self.type_index(instance.signatures[index])?);
            self.parse_function_body(&mut code, instance.bodies[index].clone())?;
        }
        let (mut tables, mut globals) = (TableSection::new(), GlobalSection::new());
        while let Some(index) = self.enter(Kind::Table, tables.len())? {
            tables.table(self.table_type(instances[self.instance].tables[index])?);
        }
        while let Some(index) = self.enter(Kind::Global, globals.len())? {
            let global = &instances[self.instance].globals[index];
            // Most hold addresses that were set once, before the snapshot. As constants they cost no load.
            let mutable = self
                .written_globals
                .contains(&self.used[Kind::Global as usize][globals.len() as usize]);
            globals.global(
                GlobalType { mutable, ..self.global_type(global.ty)? },
                &self.const_expr(global.init_expr.clone())?,
            );
        }
        let mut module = Module::new();
        module.section(&self.types.0).section(&self.imports).section(&functions).section(&tables);
        module.section(&globals).section(&self.exports).section(&elements).section(&code);
        Ok(module)
    }

    fn merged(&self) -> impl Iterator<Item = usize> + use<'a> {
        let instances = &self.graph.instances;
        (0..instances.len()).filter(|number| !instances[*number].is_late)
    }

    /// Turns to the instance that defines the merged module's item, and returns its index there.
    fn enter(&mut self, kind: Kind, index: u32) -> Result<Option<usize>> {
        match self.used[kind as usize].get(index as usize) {
            None => Ok(None),
            Some(&Item::Defined { instance, index, .. })
                if !self.graph.instances[instance].is_late =>
            {
                self.instance = instance;
                Ok(Some(index))
            }
            Some(_) => bail!("the runtime's code uses a module that starts after it"),
        }
    }

    fn index_of(&mut self, item: Item) -> u32 {
        let used = &mut self.used[item.kind() as usize];
        *self.indexes.entry(item).or_insert_with(|| {
            used.push(item);
            used.len() as u32 - 1
        })
    }

    fn follow(&mut self, kind: Kind, index: u32) -> Copied<u32> {
        Ok(self.index_of(self.graph.item(self.instance, kind, index)))
    }
}

impl Reencode for Merger<'_> {
    type Error = std::io::Error;

    fn function_index(&mut self, index: u32) -> Copied<u32> {
        self.follow(Kind::Function, index)
    }

    fn table_index(&mut self, index: u32) -> Copied<u32> {
        self.follow(Kind::Table, index)
    }

    fn global_index(&mut self, index: u32) -> Copied<u32> {
        self.follow(Kind::Global, index)
    }

    fn type_index(&mut self, index: u32) -> Copied<u32> {
        let signature = &self.graph.instances[self.instance].types[index as usize];
        if !self.types.1.contains_key(signature) {
            let copy = self.func_type(signature.clone())?;
            self.types.1.insert(signature, self.types.0.len());
            self.types.0.ty().func_type(&copy);
        }
        Ok(self.types.1[signature])
    }

    fn element_index(&mut self, _: u32) -> Copied<u32> {
        Err(Error::UserError(std::io::Error::other("the runtime's code reads an element segment")))
    }

    fn instruction<'b>(&mut self, operator: Operator<'b>) -> Copied<Instruction<'b>> {
        if let Operator::GlobalSet { global_index } = operator {
            self.written_globals.insert(self.graph.item(self.instance, Kind::Global, global_index));
        }
        utils::instruction(self, operator)
    }

    /// Puts an imported global's value in its place. With constant offsets, wasmtime fills a table's
    /// entry only when it is called, and not all of them for each instance.
    fn const_expr(&mut self, expression: wasmparser::ConstExpr) -> Copied<ConstExpr> {
        let mut operators = expression.get_operators_reader();
        if let Operator::GlobalGet { global_index } = operators.read()?
            && operators.is_end_then_eof()
            && let Item::Defined { instance, index, .. } =
                self.graph.item(self.instance, Kind::Global, global_index)
        {
            let reader = std::mem::replace(&mut self.instance, instance);
            let value =
                self.const_expr(self.graph.instances[instance].globals[index].init_expr.clone());
            self.instance = reader;
            return value;
        }
        utils::const_expr(self, expression)
    }
}
