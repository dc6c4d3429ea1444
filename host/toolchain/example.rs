//! Writes the embedded examples as standalone projects, for `init`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::language::BuildOutput;
use super::stamp::Stamp;
use super::{Language, embedded};
use crate::evidence::{BadInput, suggest};
use crate::files::RealPath;
use crate::platform::user_dirs;
use crate::project::{Code, Config};
use crate::sandbox::{ComponentFile, append_file};

/// The examples and their languages. The first of each language is its default.
const EXAMPLES: &[(&str, Language)] = &[
    ("ticket_router", Language::Python),
    ("handbook_bot", Language::Python),
    ("code_tests", Language::Python),
    ("http_service", Language::Python),
    ("prompt_rubric", Language::Python),
    ("tool_agent", Language::Python),
    ("shop", Language::Python),
    ("airline", Language::Python),
    ("retrieval", Language::Python),
    ("booking_agent", Language::Python),
    ("recorded_answers", Language::Python),
    ("order_parser", Language::Js),
    ("unit_converter", Language::Rust),
    ("support_bot", Language::Rust),
    ("banking77", Language::Rust),
    ("roman_numerals", Language::C),
    ("date_reader", Language::Go),
];
/// The path from an example's `source` folder to the SDKs: in this repository, and in a new
/// project.
const SDK_PATHS: [&str; 2] = ["../../../guest-sdk/", "../sdk/"];
/// The example's files that are skipped if the user already has a file of that name.
const DISPENSABLE: [&str; 2] = [".gitignore", "README.md"];

/// An example that `init` can write as a new project.
pub struct Example {
    pub name: &'static str,
    pub language: Language,
}

impl Example {
    pub fn choose(language: Option<Language>, name: Option<&str>) -> Result<Self, BadInput> {
        let of_language =
            EXAMPLES.iter().filter(|(_, of)| language.is_none_or(|asked| asked == *of));
        let found = of_language.clone().find(|(known, _)| name.is_none_or(|name| name == *known));
        found.map(|&(name, language)| Self { name, language }).ok_or_else(|| {
            let names: Vec<&str> = of_language.map(|(name, _)| *name).collect();
            let among = if language.is_some() { " in that language" } else { "" };
            let name = name.unwrap_or_default();
            let problem = format!("there is no example `{name}`{among}");
            BadInput::new("--example", problem, suggest(name, &names))
        })
    }

    /// Writes the example into `folder`, and returns the paths written. Writes nothing if any file
    /// is in the way. `schemas` pairs each YAML file's name, without `.yaml`, with its JSON Schema.
    pub fn write(&self, folder: &Path, schemas: [(&str, String); 2]) -> Result<Vec<String>> {
        let mut files = self.files();
        for (name, schema) in schemas {
            let path = format!("schemas/{name}.json");
            let line = format!("# yaml-language-server: $schema={path}\n");
            files
                .entry(format!("{name}.yaml"))
                .and_modify(|text| drop(text.splice(..0, line.bytes())));
            files.insert(path, schema.into());
        }
        let is_taken = |path: &str| {
            let is_in_the_way = |above: &Path| above.symlink_metadata().is_ok() && !above.is_dir();
            let path = folder.join(path);
            path.symlink_metadata().is_ok() || path.ancestors().any(is_in_the_way)
        };
        files.retain(|path, _| !(DISPENSABLE.contains(&path.as_str()) && is_taken(path)));
        let taken: Vec<String> = files.keys().filter(|path| is_taken(path)).cloned().collect();
        if !taken.is_empty() {
            let fix = "name a new folder, as in `oloproof init my-project`";
            let problem = "nothing was written, since these are in the way:";
            return Err(BadInput::new(folder.display(), problem, fix).listing(taken).into());
        }
        files.iter().try_for_each(|(path, bytes)| embedded::write(&folder.join(path), bytes))?;

        Ok(files.into_keys().collect())
    }

    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let example = format!("examples/{}", self.name);
        let sdk: &[(&str, &str)] = match self.language {
            Language::Python => &[("guest-sdk/python", "sdk/python/")],
            Language::Js => &[("guest-sdk/js", "sdk/js/")],
            Language::Rust => &[("guest-sdk/rust", "sdk/rust/"), ("wit", "wit/")],
            Language::C => &[("wit", "wit/")],
            Language::Go => &[],
        };
        let is_hosts_own = |path: &str| {
            ["evaluators/", "native/", "runtime/", "toolchain/"]
                .iter()
                .any(|own| path.starts_with(own))
        };
        let mut files = BTreeMap::new();
        for (from, to) in [(example.as_str(), "")].iter().chain(sdk) {
            for (path, bytes) in embedded::under(from).filter(|(path, _)| !is_hosts_own(path)) {
                let bytes = match str::from_utf8(bytes) {
                    Ok(text) => text.replace(SDK_PATHS[0], SDK_PATHS[1]).into_bytes(),
                    Err(_) => bytes.into(),
                };
                files.insert(format!("{to}{path}"), bytes);
            }
        }
        files
    }
}

/// Marks the components of a newly written example as current. They were built from the same
/// sources, except for the path to the SDK.
pub fn restamp(project: &Config) -> Result<()> {
    for guest in project.guests() {
        let Code::Component { file, source: Some(source) } = &guest.code else { continue };
        let path = project.root.join(&file.written);
        let Ok(bytes) = fs::read(&path) else { continue };
        let component = ComponentFile::new(&bytes, file)?;
        let product = BuildOutput {
            builder: Stamp::of(&component).map(|stamp| stamp.builder).unwrap_or_default(),
            component: component.code,
            inputs: vec![project.root.join("sdk/rust")],
            bundle: None,
        };
        let source = project.root.join(&source.written).real_path()?;
        let mut bytes = Stamp::apply(product, project, &source)?;
        component.files.visit(|path, contents| append_file(&mut bytes, path, contents))?;
        user_dirs::write_whole(&path, &bytes)?;
    }
    Ok(())
}
