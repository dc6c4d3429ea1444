//! The GitHub Actions workflow of `init --ci github`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use askama::Template;
use regex::Regex;

use super::embedded;
use super::python;
use crate::evidence::BadInput;
use crate::files::RealPath;
use crate::project::{Code, Config, Target, Variables};

const PATH: &str = ".github/workflows/oloproof.yml";

#[derive(Template)]
#[template(path = "toolchain/workflow.yml.in", escape = "none")]
struct Workflow {
    /// The project's folder, relative to the repository's root and quoted.
    folder: String,
    /// Where oloproof is installed from, quoted.
    git: String,
    rev: String,
    wheel: Option<String>,
    /// The name of each variable, with that of the repository's secret that holds it.
    secrets: Vec<(String, String)>,
    needs_trust: bool,
    is_native: bool,
    /// Whether the project runs source, which may import installed packages.
    runs_source: bool,
    /// Whether CI must run `build`, since JavaScript and Go components are too large to commit.
    needs_build: bool,
}

/// Writes the workflow, and returns its path. It goes under the root of the project's repository
/// or, if there is none, under the project's folder. It installs oloproof from `wheel` if there is one,
/// and otherwise from `git` at `rev`.
pub fn write(config: &Config, git: &str, rev: &str, wheel: Option<&str>) -> Result<PathBuf> {
    let repository = config.repository();
    let path = repository.join(PATH);
    let is_through_link = path.ancestors().take(3).any(|above| above.is_symlink());
    if path.exists() || is_through_link {
        let problem = "no workflow was written, since this or a link is in the way";
        return Err(BadInput::new(path.display(), problem, "move it, to have a new one").into());
    }
    let folder = from_the_root(config.root.strip_prefix(repository)?);
    let wheel = wheel.map(|wheel| find_wheel(wheel, repository)).transpose()?;
    let wheel = wheel.as_deref();
    if let Some(text) =
        [&folder, git, rev, wheel.unwrap_or_default()].into_iter().find(|text| text.contains("${{"))
    {
        let problem = "GitHub would run a part of this name as an expression";
        return Err(BadInput::new(text, problem, "use another name").into());
    }
    let targets = config.targets();
    let mut variables: BTreeSet<String> =
        targets.iter().flat_map(Target::variables).map(Into::into).collect();
    if config.is_native() {
        variables.extend(native_secrets(config)?);
    }
    // GitHub keeps this prefix for its own secrets.
    let secret_for = |name: &String| match name.to_uppercase().starts_with("GITHUB_")
        && name != "GITHUB_TOKEN"
    {
        true => format!("APP_{name}"),
        false => name.clone(),
    };
    let workflow = Workflow {
        git: serde_json::to_string(git)?,
        rev: serde_json::to_string(rev)?,
        wheel: wheel.map(serde_json::to_string).transpose()?,
        folder: serde_json::to_string(&folder)?,
        secrets: variables.iter().map(|name| (name.clone(), secret_for(name))).collect(),
        needs_trust: !targets.is_empty()
            || config.is_native()
            || config.guests().any(|guest| matches!(guest.code, Code::Remote { .. })),
        is_native: config.is_native(),
        runs_source: config.is_native() || config.guests().any(|guest| matches!(guest.code, Code::Python { .. } | Code::JavaScript { .. })),
        needs_build: config.guests().any(|guest| {
            matches!(&guest.code, Code::Component { source: Some(source), .. }
                if ["package.json", "go.mod"].iter().any(|name| config.root.join(&source.written).join(name).exists()))
        }),
    };
    embedded::write(&path, workflow.render()? + "\n")?;
    Ok(path)
}

/// Spells a path in the repository as the workflow needs it.
fn from_the_root(path: &Path) -> String {
    path.iter().fold(".".into(), |path, part| format!("{path}/{}", part.to_string_lossy()))
}

/// Returns a wheel's URL, or its path from the repository's root.
fn find_wheel(written: &str, repository: &Path) -> Result<String, BadInput> {
    if written.contains("://") {
        return Ok(written.into());
    }
    let file = Path::new(written).real_path().ok().filter(|file| file.is_file());
    file.and_then(|file| Some(from_the_root(file.strip_prefix(repository).ok()?))).ok_or_else(
        || {
            let problem =
                format!("`{written}` is not a file of the repository, so CI could not install it");
            BadInput::new("--wheel", problem, "copy the wheel into the repository, or give its URL")
        },
    )
}

/// Guesses the secrets that a native app reads: those in `.env`, those that its code names, and the
/// keys of the providers' packages that it imports.
fn native_secrets(config: &Config) -> Result<BTreeSet<String>> {
    let from_file = Variables::read([config, config], true)?.from_file;
    let mut names: BTreeSet<String> = (from_file.into_iter())
        .filter(|(name, value)| !Variables::secrets_in(name, value).is_empty())
        .map(|(name, _)| name)
        .collect();
    let named = Regex::new(r#"(?:environ(?:\.get)?|getenv)\s*[\[(]\s*["'](\w+)["']"#)?;
    let imported = Regex::new(r"(?m)^\s*(?:from|import)\s+(?:langchain_)?(openai|anthropic)\b")?;
    for path in python::own_sources(&config.root) {
        let source = fs::read_to_string(path).unwrap_or_default();
        let read = named.captures_iter(&source).map(|found| found[1].to_owned());
        names.extend(read.filter(|name| !Variables::secrets_in(name, "0").is_empty()));
        names.extend(
            imported
                .captures_iter(&source)
                .map(|found| format!("{}_API_KEY", found[1].to_uppercase())),
        );
    }
    names.retain(|name| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_'));
    Ok(names)
}
