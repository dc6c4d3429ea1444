//! Snapshots of an interpreter's memory, from which every case gets a fresh instance.
//!
//! The [linked](super::linking) runtime imports an *image*: a core module that holds only a memory.
//! So the code compiles once, and a snapshot is only a new image.

use anyhow::{Context, Result};
use wasm_encoder::{
    ComponentSectionId, ConstExpr, DataSection, Encode, ExportKind, ExportSection, MemorySection,
    MemoryType, Module, RawSection, SectionId,
};

use super::linking::{ANY_MEMORY, MEMORY};
use super::sections::raw_sections;

const PAGE_BYTES: usize = 64 << 10;

/// The image that the runtime was built with. Its first core module holds that memory.
pub fn first_image(runtime: &[u8]) -> Result<Vec<u8>> {
    let first = |bytes, id: u8| {
        let found = raw_sections(bytes)?.into_iter().find(|section| section.0 == id);
        found.map(|(id, data)| RawSection { id, data }).context("the runtime has no memory")
    };
    let module = first(runtime, ComponentSectionId::CoreModule.into())?.data;
    let mut image = exporting(&first(module, SectionId::Memory.into())?);
    image.section(&first(module, SectionId::Data.into())?);
    Ok(image.finish())
}

/// The image whose memory has these contents.
pub fn image_of(memory: &[u8]) -> Vec<u8> {
    let size = MemoryType { minimum: (memory.len() / PAGE_BYTES) as u64, ..ANY_MEMORY };
    // The section is framed here, since the encoder would copy the memory byte by byte.
    let (mut bytes, mut empty) =
        (exporting(MemorySection::new().memory(size)).finish(), Vec::new());
    DataSection::new().active(0, &ConstExpr::i32_const(0), []).encode(&mut empty);
    let mut head = empty[1..empty.len() - 1].to_vec();
    memory.len().encode(&mut head);
    bytes.push(SectionId::Data as u8);
    (head.len() + memory.len()).encode(&mut bytes);
    bytes.extend_from_slice(&head);
    bytes.extend_from_slice(memory);
    bytes
}

fn exporting(memory: &impl wasm_encoder::Section) -> Module {
    let mut module = Module::new();
    module.section(memory).section(ExportSection::new().export(MEMORY, ExportKind::Memory, 0));
    module
}
