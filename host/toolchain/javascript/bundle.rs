//! Bundling a JavaScript or TypeScript function with all that it imports. None of its code runs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{esbuild, install_tools, tools_folder};
use crate::evidence::Digest;
use crate::files::RealPath;
use crate::project::SearchPath;
use crate::sandbox::{FileSet, SourceMap};
use crate::toolchain::tool::NODE;
use crate::toolchain::{Setup, embedded};

/// Where the engine finds the bundle. See `engine.ts`.
const BUNDLE: &str = ".oloproof/bundle.js";
/// The modules that the engine provides: the SDK, and those of `node.ts`.
const BUILT_IN: [&str; 9] =
    ["oloproof-sdk", "buffer", "crypto", "fs", "fs/promises", "os", "path", "process", "url"];
/// What stand for a module's own address and folder, until the module is known.
const OWN_URL: &str = "oloproof.ownUrl";
const OWN_FOLDER: &str = "oloproof.ownFolder";
const ADVICE: &str = "a package needs `npm install`; of Node's own modules the sandbox has only buffer, crypto, fs, os, \
                      path, process and url, so run an app that needs others with `command`";

/// The files that the engine needs to run one function.
pub struct Bundle {
    pub files: FileSet,
    pub source_map: Arc<SourceMap>,
}

#[derive(Deserialize)]
struct Report {
    inputs: BTreeMap<String, IgnoredAny>,
}

impl Bundle {
    /// Identifies the engine in cache keys. Change it if the engine changes in a way that can change
    /// an answer, and say so in the changelog.
    pub fn code_digest() -> Digest {
        Digest::of_json("javascript-engine/v1", &json!(null))
    }

    pub async fn gather(root: &Path, path: &SearchPath, setup: &Setup) -> Result<Self> {
        let named = &path.callable;
        let (file, export) = named.written.rsplit_once(':').unwrap_or_default();
        if !root.join(file).is_file() {
            return Err(named
                .error(format!("names {file}, which the project does not have"), "check the path")
                .into());
        }
        ensure!(
            setup.may_install || tools_folder()?.exists(),
            "the JavaScript toolchain is not set up"
        );
        let modules = install_tools(named, &*setup.ui).await?;
        let scratch = tempfile::Builder::new().prefix("oloproof-").tempdir()?;
        let folder = scratch.path().real_path()?;
        let mut command = esbuild(&modules)?;
        command.arg(folder.join("entry.js")).current_dir(root);
        for name in BUILT_IN {
            embedded::write(
                &folder.join(name).join("index.js"),
                format!("module.exports = oloproof.modules[{name:?}];"),
            )?;
            command.args(
                ["", "node:"].map(|prefix| {
                    format!("--alias:{prefix}{name}={}", folder.join(name).display())
                }),
            );
        }
        let source = json!(root.join(file));
        let entry = format!(
            "import {{ {export} as handler }} from {source};\nimport * as all from {source};\noloproof.bundle = {{ handler, applies: all.applies }};"
        );
        embedded::write(&folder.join("entry.js"), entry)?;
        command.args([
            "--bundle",
            "--format=esm",
            "--target=es2023",
            "--log-level=error",
            "--log-limit=1",
            "--platform=browser",
            "--conditions=worker,module",
        ]);
        command.args([
            "--supported:import-meta=false",
            "--sourcemap=external",
            "--sources-content=false",
            "--legal-comments=none",
        ]);
        // In a function, the bundle can be evaluated and still await at its top level.
        command.args([
            "--banner:js=(async () => { 'use strict';",
            "--footer:js=})()\n//# sourceURL=bundle.js",
        ]);
        command.args([
            "--define:process.env.NODE_ENV=globalThis.process.env.NODE_ENV".into(),
            format!("--define:import.meta.url={OWN_URL}"),
            format!("--define:import.meta.dirname={OWN_FOLDER}"),
            format!("--define:__dirname={OWN_FOLDER}"),
            format!("--outfile={}", folder.join("bundle.js").display()),
            format!("--metafile={}", folder.join("report.json").display()),
        ]);
        NODE.quietly(&mut command, named, "cannot be bundled:", ADVICE)?;

        let mut code = fs::read_to_string(folder.join("bundle.js"))?;
        let Report { inputs } = serde_json::from_slice(&fs::read(folder.join("report.json"))?)?;
        for input in inputs
            .keys()
            .filter(|input| !input.starts_with("(disabled):") && !input.starts_with('<'))
        {
            // An import's attributes follow its path.
            let real = root.join(input.split(" with {").next().unwrap_or_default()).real_path()?;
            if let Ok(name) = real.strip_prefix(&folder) {
                // The bundle names its modules, and must be the same on every run.
                code = code.replace(input, &format!("oloproof/{}", name.display()));
            } else if !path.may_bundle(&real) {
                let problem = format!(
                    "imports {input}, which is outside the project, or holds answers or secrets"
                );
                return Err(named
                    .error(
                        problem,
                        "move the project's file up to a folder that holds all its code",
                    )
                    .into());
            }
        }
        let mut files = FileSet::default();
        files.add(BUNDLE, with_own_places(&code, &inputs).as_bytes());
        let source_map =
            SourceMap::new(fs::read(folder.join("bundle.js.map"))?, folder, root.into());
        Ok(Self { files, source_map: source_map.into() })
    }
}

/// Gives each module its own address and folder. In a bundle, a comment names the module that follows.
pub fn with_own_places(code: &str, modules: &BTreeMap<String, IgnoredAny>) -> String {
    let mut module = "";
    let placed = code.split_inclusive('\n').map(|line| {
        let named = line.trim().strip_prefix("// ").filter(|name| modules.contains_key(*name));
        module = named.unwrap_or(module);
        if !line.contains("oloproof.own") {
            return Cow::Borrowed(line);
        }
        let folder = json!(format!("/{}", module.rsplit_once('/').unwrap_or_default().0));
        let url = json!(format!("file:///{module}"));
        line.replace(OWN_URL, &url.to_string()).replace(OWN_FOLDER, &folder.to_string()).into()
    });
    placed.collect()
}
