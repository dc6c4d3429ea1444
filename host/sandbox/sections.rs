//! The custom sections that the host reads. They are no part of a component's code.

use std::borrow::Cow;

use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::BinaryReader;

/// The section for one embedded file: its path, a zero byte and its contents. `wit/eval.wit`
/// describes it.
const FILE: &str = "oloproof-file";
/// The section that records which sources `oloproof build` made the component from.
const STAMP: &str = "oloproof-source";
const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;

pub fn append_file(component: &mut Vec<u8>, path: &str, contents: &[u8]) {
    append(component, FILE, &[path.as_bytes(), b"\0", contents].concat());
}

pub fn append_stamp(component: &mut Vec<u8>, stamp: &[u8]) {
    append(component, STAMP, stamp);
}

fn append(component: &mut Vec<u8>, name: &str, data: &[u8]) {
    CustomSection { name: name.into(), data: Cow::Borrowed(data) }.append_to_component(component);
}

#[derive(Default)]
pub struct Parts<'a> {
    pub code: Vec<u8>,
    pub files: Vec<&'a [u8]>,
    pub stamp: Option<&'a [u8]>,
}

/// Splits a component into its code, files and stamp. Everything from the first unreadable section
/// on is left as code, for the compiler to report.
pub fn split(component: &[u8]) -> Parts<'_> {
    let (header, mut rest) = component.split_at(HEADER_BYTES.min(component.len()));
    let mut parts = Parts { code: header.into(), ..Parts::default() };
    while let Ok((length, custom)) = next_section(rest) {
        match custom {
            Some((FILE, data)) => parts.files.push(data),
            Some((STAMP, data)) => parts.stamp = Some(data),
            _ => parts.code.extend_from_slice(&rest[..length]),
        }
        rest = &rest[length..];
    }
    parts.code.extend_from_slice(rest);
    parts
}

/// The id and the contents of each section of a component or a module.
pub fn raw_sections(bytes: &[u8]) -> wasmparser::Result<Vec<(u8, &[u8])>> {
    let (mut reader, mut sections) = (BinaryReader::new(bytes, 0), Vec::new());
    reader.read_bytes(HEADER_BYTES)?;
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        sections.push((id, reader.read_bytes(length as usize)?));
    }
    Ok(sections)
}

type Custom<'a> = (&'a str, &'a [u8]);

fn next_section(bytes: &[u8]) -> wasmparser::Result<(usize, Option<Custom<'_>>)> {
    let mut reader = BinaryReader::new(bytes, 0);
    let (id, mut contents) = (reader.read_u8()?, reader.read_reader()?);
    let custom = match id {
        CUSTOM_SECTION => {
            Some((contents.read_string()?, contents.read_bytes(contents.bytes_remaining())?))
        }
        _ => None,
    };
    Ok((reader.current_position(), custom))
}
