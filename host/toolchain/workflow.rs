//! The GitHub Actions workflow of `init --ci github`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use askama::Template;

use super::embedded;
use crate::evidence::BadInput;
use crate::project::{Code, Config, Target};

const PATH: &str = ".github/workflows/oloproof.yml";

#[derive(Template)]
#[template(path = "toolchain/workflow.yml.in", escape = "none")]
struct Workflow<'a> {
    /// The project's folder, relative to the repository's root and quoted.
    folder: String,
    secrets: BTreeSet<&'a str>,
    needs_trust: bool,
    is_native: bool,
    /// Whether CI must run `build`, since JavaScript components are too large to commit.
    needs_build: bool,
}

/// Writes the workflow, and returns its path. It goes under the root of the project's repository
/// or, if there is none, under the project's folder.
pub fn write(config: &Config) -> Result<PathBuf> {
    let repository = config.root.ancestors().find(|above| above.join(".git").exists());
    let repository = repository.unwrap_or(&config.root);
    let path = repository.join(PATH);
    let is_through_link = path.ancestors().take(3).any(|above| above.is_symlink());
    if path.exists() || is_through_link {
        let problem = "no workflow was written, since this or a link is in the way";
        return Err(BadInput::new(path.display(), problem, "move it, to have a new one").into());
    }
    let parts = config.root.strip_prefix(repository)?.iter().map(|part| part.to_string_lossy());
    let folder = parts.fold(String::from("."), |path, part| format!("{path}/{part}"));
    if folder.contains("${{") {
        let problem = "GitHub would run a part of this name as an expression";
        return Err(BadInput::new(folder, problem, "rename the folder").into());
    }
    let targets = config.targets();
    let workflow = Workflow {
        folder: serde_json::to_string(&folder)?,
        secrets: targets.iter().flat_map(Target::variables).collect(),
        needs_trust: !targets.is_empty()
            || config.is_native()
            || config.guests().any(|guest| matches!(guest.code, Code::Remote { .. })),
        is_native: config.is_native(),
        needs_build: config.guests().any(|guest| {
            matches!(&guest.code, Code::Component { source: Some(source), .. }
                if config.root.join(&source.written).join("package.json").exists())
        }),
    };
    embedded::write(&path, workflow.render()? + "\n")?;
    Ok(path)
}
