//! Building a JavaScript or TypeScript package into a component, with esbuild and componentize-js.

mod bundle;
mod engine;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::embedded;
use super::language::{Build, BuildOutput};
use super::tool::{NODE, NPM};
use crate::evidence::{BadInput, Digest, Hasher};
use crate::files::NamedPath;
use crate::platform::{Ui, user_dirs};

pub use bundle::Bundle;
#[cfg(test)]
pub use bundle::with_own_places;
pub use engine::Engine;

const SDK: &str = "guest-sdk/js/src";
const RUNTIME: &str = "guest-sdk/js/runtime";
/// The embedded folder that pins the versions of the tools.
const TOOLS: &str = "guest-sdk/js/toolchain";
const USUAL_ENTRIES: [&str; 4] = ["index.ts", "index.js", "src/index.ts", "src/index.js"];
/// Where WASI's WIT files are in `node_modules`. One of the tools ships them, at the version that
/// the JavaScript engine imports.
const WASI_WIT: &str = "@bytecodealliance/jco/lib/wit/builtin/0.2.12";
const SEE_ESBUILD: &str = "see esbuild's messages above; a package needs `npm install`, and \
                           Node's own modules do not exist in the sandbox";

#[derive(Deserialize)]
struct Manifest {
    name: Option<String>,
    version: Option<String>,
    main: Option<String>,
    #[serde(default)]
    dependencies: BTreeMap<String, IgnoredAny>,
}

/// Identifies the SDK, runtime and tools of a JavaScript build, for the component's stamp.
pub fn builder() -> String {
    embedded::digest("javascript", &[SDK, RUNTIME, TOOLS, "wit"]).to_string()
}

/// Where the tools are, once they have been installed.
pub fn tools_folder() -> Result<PathBuf> {
    Ok(user_dirs::cache("javascript")?.join(embedded::digest("tools", &[TOOLS]).hex()))
}

pub(super) async fn build(build: &Build<'_>) -> Result<BuildOutput> {
    let manifest = read_manifest(build.source)?;
    let entry = (manifest.main.iter().map(String::as_str).chain(USUAL_ENTRIES))
        .find(|entry| build.source.join(entry).is_file())
        .ok_or_else(|| {
            let fix = "write index.ts or index.js, or name the file as `main` in package.json";
            build.named.error("has no module to start from", fix)
        })?;
    let tools = Tools { modules: install_tools(build.named, build.ui).await?, named: build.named };
    if !manifest.dependencies.is_empty() && !build.source.join("node_modules").exists() {
        let _activity =
            build.ui.activity(&format!("Installing the packages of {}", build.named.written));
        let mut install = NPM.command();
        install
            .args(["install", "--omit=dev", "--no-audit", "--no-fund"])
            .current_dir(build.source);
        let fix = "make `npm install` work in that folder";
        NPM.quietly(&mut install, build.named, "needs packages that cannot be installed:", fix)?;
    }

    let scratch = tempfile::tempdir()?;
    let inputs = tools.bundle_source(build.source, entry, scratch.path())?;
    tools.add_runtime(build.role.world(), &manifest, scratch.path())?;
    let bundle = Some(tools.code_digest(scratch.path())?);
    let component = match build.previous {
        Some(previous) if build.previous_stamp().is_some_and(|stamp| stamp.bundle == bundle) => {
            previous.code.clone()
        }
        _ => {
            let _activity = build.ui.activity(&format!("Building {}", build.named.written));
            tools.componentize(build.role.world(), scratch.path())?
        }
    };
    Ok(BuildOutput { component, builder: builder(), inputs, bundle })
}

fn read_manifest(source: &Path) -> Result<Manifest> {
    let path = source.join("package.json");
    let text =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        BadInput::new(path.display(), format!("cannot be read: {error}"), "correct the JSON")
    })?)
}

/// Installs the tools if they are missing, and returns their `node_modules`.
async fn install_tools(needed_by: &NamedPath, ui: &dyn Ui) -> Result<PathBuf> {
    let folder = tools_folder()?;
    let _turn = user_dirs::lock(&folder).await?;
    if !folder.exists() {
        let _activity = ui.activity("Installing the JavaScript toolchain, once");
        let draft = folder.with_extension("draft");
        embedded::unpack(TOOLS, &draft)?;
        NPM.quietly(
            NPM.command()
                .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
                .current_dir(&draft),
            needed_by,
            "needs componentize-js and esbuild, which cannot be installed:",
            "connect to the npm registry, or name a mirror with `npm config set registry`",
        )?;
        fs::rename(draft, &folder)?;
    }
    Ok(folder.join("node_modules"))
}

/// Makes a command for esbuild's own program, which npm installs for this platform alone. The script that
/// wraps it would start Node.js, and bury esbuild's errors under a stack trace.
fn esbuild(modules: &Path) -> Result<Command> {
    let platforms = modules.join("@esbuild");
    let package = fs::read_dir(&platforms)
        .and_then(|mut found| found.next().ok_or(io::ErrorKind::NotFound)?);
    let package = package.with_context(|| format!("esbuild is not in {}", platforms.display()))?;
    Ok(Command::new(package.path().join(if cfg!(windows) { "esbuild.exe" } else { "bin/esbuild" })))
}

struct Tools<'a> {
    modules: PathBuf,
    named: &'a NamedPath,
}

impl Tools<'_> {
    /// Makes an esbuild command. It runs in `folder`, since a bundle holds the paths of its
    /// modules.
    fn esbuild(&self, folder: &Path, entry: &str, output: &Path) -> Result<Command> {
        let mut command = esbuild(&self.modules)?;
        command.current_dir(folder);
        command.arg(format!("./{entry}")).arg(format!("--outfile={}", output.display()));
        command.args(["--bundle", "--format=esm", "--target=es2023", "--log-level=warning"]);
        Ok(command)
    }

    /// Writes `source.js`, and returns the files that went into it.
    fn bundle_source(&self, source: &Path, entry: &str, scratch: &Path) -> Result<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Report {
            inputs: BTreeMap<PathBuf, IgnoredAny>,
        }
        let report = scratch.join("report.json");
        let mut command = self.esbuild(source, entry, &scratch.join("source.js"))?;
        // The engine is like a web worker: it has neither Node's modules nor a document.
        command.args([
            "--platform=browser",
            "--conditions=worker,module",
            "--external:oloproof-sdk",
        ]);
        NODE.build(
            command.arg(format!("--metafile={}", report.display())),
            self.named,
            SEE_ESBUILD,
        )?;
        let Report { inputs } = serde_json::from_slice(&fs::read(report)?)?;
        let local =
            inputs.into_keys().filter(|path| !path.iter().any(|name| name == "node_modules"));
        Ok(local.map(|path| source.join(path)).collect())
    }

    /// Bundles `source.js` with the SDK and the runtime into `guest.js`.
    fn add_runtime(&self, world: &str, manifest: &Manifest, scratch: &Path) -> Result<()> {
        embedded::unpack(SDK, &scratch.join("src"))?;
        embedded::unpack(RUNTIME, &scratch.join("runtime"))?;
        let identity = json!({"name": manifest.name, "version": manifest.version});
        // The source is imported at the first call. At build time, its clock and randomness would
        // be frozen.
        let entry = format!(
            "import {{ serve }} from './runtime/{world}.ts';\n\
             export const {{ answerer, evaluator, simulator }} = serve(() => import('./source.js'), {identity});"
        );
        embedded::write(&scratch.join("entry.js"), entry)?;
        let mut command = self.esbuild(scratch, "entry.js", &scratch.join("guest.js"))?;
        command.args([
            "--alias:oloproof-sdk=./src/index.ts",
            "--external:wasi:*",
            "--external:oloproof:*",
        ]);
        NODE.build(&mut command, self.named, SEE_ESBUILD)?;
        Ok(())
    }

    /// A digest of all that goes into the component, without comments. An unchanged digest keeps
    /// the old component, and with it the cached answers.
    fn code_digest(&self, scratch: &Path) -> Result<Digest> {
        let mut command = self.esbuild(scratch, "guest.js", &scratch.join("bare.js"))?;
        command.args(["--minify-whitespace", "--legal-comments=none", "--external:*"]);
        NODE.build(&mut command, self.named, SEE_ESBUILD)?;

        let mut digest = Hasher::new("javascript-code/v1");
        digest.add(embedded::digest("tools", &[TOOLS]).0);
        digest.add_field(fs::read(scratch.join("bare.js"))?);
        let wit = embedded::under("wit")
            .chain(embedded::under(RUNTIME))
            .filter(|(path, _)| path.ends_with(".wit"));
        for (_, text) in wit {
            let code = str::from_utf8(text)?.lines().filter_map(|line| line.split("//").next());
            code.flat_map(str::split_whitespace).for_each(|word| digest.add_field(word));
        }
        Ok(digest.finish())
    }

    fn componentize(&self, world: &str, scratch: &Path) -> Result<Vec<u8>> {
        let dependencies = scratch.join("runtime/wit/deps");
        embedded::unpack("wit", &dependencies)?;
        for package in ["cli", "clocks", "filesystem", "io", "random", "sockets"] {
            let wit = self.modules.join(format!("{WASI_WIT}/wasi-{package}/package.wit"));
            fs::copy(wit, dependencies.join(format!("{package}.wit")))?;
        }
        let mut command = NODE.command();
        command.arg(self.modules.join("@bytecodealliance/componentize-js/src/cli.js"));
        command.args(["guest.js", "--wit", "runtime/wit", "--world-name", world]);
        command.args(["--out", "guest.wasm", "--disable", "fetch-event"]).current_dir(scratch);
        let fix = format!("see its messages; if Node.js is too old, {}", NODE.install);
        NODE.quietly(&mut command, self.named, "cannot be made a component:", &fix)?;
        Ok(fs::read(scratch.join("guest.wasm"))?)
    }
}
