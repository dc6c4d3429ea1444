//! Writes a project around a function of an existing repository, with the grants that its code
//! shows it to need.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;
use serde_json::json;

use super::{embedded, python};
use crate::evidence::BadInput;
use crate::files::{RealPath, read_limited};
use crate::project::{
    Code, Config, LocatedCode, LocatedGuest, ProviderGrant, SearchPath, Variables,
};

const CASES: &str = "{\"id\": \"first\", \"input\": \"Replace this with a real input\", \"expected\": \"and this with text that its answer must contain\"}\n";
const POLICY: &str = "rules:\n  - {id: floor, metric: right, min: 0.8}\n";
/// The imports that show an SDK to be used.
const SDKS: [&str; 2] = ["openai", "anthropic"];

/// Writes a project for `callable` into `folder`, with no grants yet. Returns the files' names.
pub fn write_project(folder: &Path, callable: &str) -> Result<[&'static str; 3]> {
    let name = folder
        .real_path()?
        .file_name()
        .map_or("app".into(), |name| name.to_string_lossy().into_owned());
    let config = format!(
        "project: {0}\ndataset: cases.jsonl\nevaluators:\n  - {{type: contains, criterion: right}}\nsystem:\n  name: {0}\n  callable: {1}\n",
        json!(name),
        json!(callable)
    );
    let files =
        [("oloproof.yaml", config.as_str()), ("cases.jsonl", CASES), ("release.yaml", POLICY)];
    let taken = files
        .iter()
        .map(|(name, _)| name.to_string())
        .filter(|name| folder.join(name).symlink_metadata().is_ok());
    if let taken @ [_, ..] = &Vec::from_iter(taken)[..] {
        let problem = "nothing was written, since these are in the way:";
        return Err(BadInput::new(folder.display(), problem, "move them away first")
            .listing(taken.to_vec())
            .into());
    }
    files.iter().try_for_each(|(name, text)| embedded::write(&folder.join(name), text))?;
    Ok(files.map(|(name, _)| name))
}

/// Returns the lines to add under `system`, from reading the code of the project's system.
pub fn propose_grants(config: &Config) -> Result<String> {
    let Some(guest) = config.guests().next() else { return Ok(String::new()) };
    let (LocatedCode::Python(path) | LocatedCode::JavaScript(path)) =
        LocatedGuest::for_build(config, guest)?.code
    else {
        return Ok(String::new());
    };
    let (mut lines, mut is_native) = (String::new(), false);
    let sources = match path
        .callable
        .written
        .rsplit_once(':')
        .filter(|_| !matches!(guest.code, Code::Python { .. }))
    {
        Some((file, _)) => scripts_from(&config.root.join(file), &path)?,
        None => {
            path.require_entry()?;
            let imports = python::written_imports(&path)?;
            let choose = |site| python::Packages::choose(&site, &imports, &path.callable).err();
            is_native = python::SitePackages::find(&config.root).and_then(choose).is_some();
            imports.own_files
        }
    };
    let read = |file| Ok(String::from_utf8_lossy(&read_limited(file, 16)?).into_owned() + "\n");
    let code: String = sources.iter().map(PathBuf::as_path).map(read).collect::<Result<_>>()?;
    let found = |pattern: &str| -> Result<BTreeSet<String>> {
        Ok(Regex::new(pattern)?
            .captures_iter(&code)
            .filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str().into()))
            .collect())
    };

    let mut providers = Vec::new();
    for name in SDKS {
        if !found(&format!(r#"(?m)(^\s*(?:from|import)\s.*{name}\b|["']{name}[\w-]*:\S)"#))?
            .is_empty()
        {
            providers.push(name);
        }
    }
    let variables = Variables::read([config, config], true)?;
    // Only `.env` is copied from. The user's own environment is not the project's.
    let from_file = &variables.from_file;
    if !providers.is_empty() {
        let entries = Vec::from_iter(providers.iter().map(|sdk| provider_entry(sdk, from_file)));
        writeln!(
            lines,
            "  # Its SDK's calls go through oloproof, which holds the key.\n  providers: [{}]",
            entries.join(", ")
        )?;
    }
    if is_native {
        writeln!(
            lines,
            "  # Some of its packages cannot run in the sandbox, so it runs with all your rights.\n  native: true"
        )?;
        return Ok(lines);
    }
    let files = granted_files(config, &sources, &found(r#"["']([\w./-]*\w)/?["']"#)?, &path);
    if !files.is_empty() {
        writeln!(
            lines,
            "  # The code names these, and can read no others.\n  files: {}",
            json!(files)
        )?;
    }
    let mut names = found(
        r#"(?:environ(?:\.get)?|getenv|process\.env)\s*[\[(]\s*["'](\w+)["']|process\.env\.(\w+)"#,
    )?;
    // A class of settings reads variables that the code never names.
    names.extend(from_file.keys().cloned());
    let (mut settings, mut secrets) = (BTreeMap::new(), Vec::new());
    for name in names.iter().filter(|name| {
        !providers.iter().any(|sdk| {
            name.starts_with(&format!("{}_API", sdk.to_uppercase()))
                || ProviderGrant::address_variables(sdk).contains(name)
        })
    }) {
        let value = from_file.get(name);
        // The file is to be committed, so a long value or an address, which may be a secret too, stays out.
        let is_plain = value.is_none_or(|value| value.len() <= 32 && !value.contains("://"));
        // With a digit for its value, the name alone decides.
        let is_secret = ["0", value.map_or("0", String::as_str)]
            .iter()
            .any(|value| !Variables::secrets_in(name, value).is_empty());
        match is_plain && !is_secret {
            true => settings.extend(value.map(|value| (name, value))),
            false => secrets.push(name.as_str()),
        }
    }
    if !settings.is_empty() {
        writeln!(
            lines,
            "  # The sandbox does not read .env. These are its settings.\n  env: {}",
            json!(settings)
        )?;
    }
    let mut origins = found(r#"["'`](https?://[\w.-]+(?::\d+)?)"#)?;
    origins.retain(|origin| {
        !providers.iter().any(|name| origin.ends_with(&format!("api.{name}.com")))
    });
    if !origins.is_empty() {
        writeln!(
            lines,
            "  # The code names these. Remove any that it does not call.\n  network: {}",
            json!(origins)
        )?;
    }
    if !secrets.is_empty() {
        writeln!(
            lines,
            "  # It may read {}, which may be secret. Send a secret in a header of an entry of `network`, and put others in `env`.",
            secrets.join(", ")
        )?;
    }
    Ok(lines)
}

/// The entry of `providers` for an SDK, with the address that `.env` gives it. An address that may hold
/// a secret is left out, and a run then asks for it.
fn provider_entry(sdk: &str, from_file: &BTreeMap<String, String>) -> String {
    let names = ProviderGrant::address_variables(sdk);
    let address =
        names.iter().filter_map(|name| from_file.get(name)).find(|address| !address.is_empty());
    let has_short_path = |address: &str| address.split('/').skip(3).all(|step| step.len() < 16);
    match address.filter(|address| !address.contains(['@', '?']) && has_short_path(address)) {
        Some(address) => format!("{{provider: {sdk}, base_url: {}}}", json!(address)),
        None => sdk.into(),
    }
}

/// A script and those of the project that it imports by relative paths.
fn scripts_from(entry: &Path, path: &SearchPath) -> Result<BTreeSet<PathBuf>> {
    let import =
        Regex::new(r#"(?:from|import|require)\s*\(?\s*["'](\.[^"']*?)(?:\.[cm]?[jt]sx?)?["']"#)?;
    let entry = entry.real_path().map_err(|error| {
        path.callable.error(format!("cannot be opened: {error}"), "check the path")
    })?;
    let (mut found, mut waiting) = (BTreeSet::new(), vec![entry]);
    while let Some(file) = waiting.pop() {
        if path.may_bundle(&file) && found.insert(file.clone()) {
            for name in import.captures_iter(&fs::read_to_string(&file).unwrap_or_default()) {
                let endings = [".ts", ".tsx", ".js", ".mjs", "/index.ts", "/index.js"].into_iter();
                waiting.extend(endings.filter_map(|ending| {
                    file.with_file_name(format!("{}{ending}", &name[1])).real_path().ok()
                }));
            }
        }
    }
    Ok(found)
}

/// The files and folders of data that `names` stand for, beside a source or in a folder above one.
fn granted_files(
    config: &Config,
    sources: &BTreeSet<PathBuf>,
    names: &BTreeSet<String>,
    path: &SearchPath,
) -> BTreeSet<String> {
    let folders: BTreeSet<&Path> = sources
        .iter()
        .flat_map(|it| it.ancestors().skip(1))
        .filter(|it| it.starts_with(&config.root))
        .collect();
    let named = folders
        .iter()
        .flat_map(|folder| names.iter().filter_map(|name| folder.join(name).real_path().ok()));
    (named.filter(|real| !sources.iter().any(|source| source.starts_with(real))))
        .filter_map(|real| {
            Some(real.strip_prefix(&config.root).ok()?.to_string_lossy().replace('\\', "/"))
        })
        .filter(|name| {
            path.could_grant(name) && !name.starts_with('.') && !name.starts_with("node_modules")
        })
        .collect()
}
