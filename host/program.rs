//! A project's guest, of either role and any language, as something that can be called.

use std::sync::Mutex;

use anyhow::Result;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::error::BadInput;
use crate::evidence::{Digest, shortened};
use crate::project::{Config, GuestConfig, LocatedCode, LocatedGuest, Role};
use crate::sandbox::{Compiled, ComponentFile, Declared, FileSet, Grants, Guest, Instance};
use crate::toolchain::{self, Setup, python};

pub struct Program {
    pub settings: GuestConfig,
    /// `settings.config`, as the guest gets it.
    pub config: String,
    /// Covers its code and all that it is granted.
    pub digest: Digest,
    pub limits_digest: Digest,
    /// Its own modules included.
    pub files: FileSet,
    code: Code,
    guest: OnceCell<Guest>,
    /// With `reuse_instances`, the instances that are between cases. A lease lasts no longer than
    /// its slot, so there are never more instances than slots.
    idle: Option<Mutex<Vec<Instance>>>,
}

enum Code {
    Component(ComponentFile),
    Python(python::Bundle),
}

/// The use of an instance, for one case.
pub struct Lease<'a> {
    pub program: &'a Program,
    pub guest: &'a Guest,
    pub instance: Option<Instance>,
}

impl Program {
    /// Reads and hashes the code and the files. Only Python modules that are new get compiled.
    pub async fn read(project: &Config, located: &LocatedGuest, setup: Setup) -> Result<Self> {
        let settings = located.config.clone();
        let mut files = FileSet::default();
        located.files.iter().try_for_each(|file| files.add_from_disk(file))?;
        let code = match &located.code {
            LocatedCode::Component { file, source } => {
                let component = ComponentFile::read(file, settings.code.named())?;
                if let Some(source) = source {
                    toolchain::refuse_stale(project, source, &component)?;
                }
                Code::Component(component)
            }
            LocatedCode::Python(path) => {
                Code::Python(python::Bundle::gather(path, &located.files, setup).await?)
            }
        };
        Ok(Self::new(settings, code, files))
    }

    /// With none of the project's files.
    pub fn of_component(settings: GuestConfig, component: ComponentFile) -> Self {
        Self::new(settings, Code::Component(component), FileSet::default())
    }

    fn new(settings: GuestConfig, code: Code, mut files: FileSet) -> Self {
        let (code_digest, own_files) = match &code {
            Code::Component(component) => (component.digest, &component.files),
            // The bytecode follows from the sources, so it is no part of the digest.
            Code::Python(bundle) => (python::runtime_id(), &bundle.files),
        };
        files.add_all(own_files);
        let config = json!(settings.config).to_string();
        let identity = json!({
            "code": code_digest,
            "files": files.digest(),
            "env": settings.env,
            "config": config,
            "reuse_instances": settings.reuse_instances,
        });
        Self {
            digest: Digest::of_json("program/v1", &identity),
            limits_digest: Digest::of_json("limits/v1", &json!(settings.limits)),
            idle: settings.reuse_instances.then(Mutex::default),
            guest: OnceCell::new(),
            settings,
            config,
            files,
            code,
        }
    }

    /// Compiled and linked on first use.
    pub async fn guest(&self) -> Result<&Guest> {
        self.guest.get_or_try_init(|| self.load()).await
    }

    async fn load(&self) -> Result<Guest> {
        let GuestConfig { role, code, env, limits, .. } = &self.settings;
        let mut files = self.files.clone();
        let compiled = match &self.code {
            Code::Component(component) => Compiled::of(component).await?,
            Code::Python(bundle) => {
                files.add_all(&bundle.bytecode);
                python::compiled_runtime(code.named(), Setup::Allowed).await?
            }
        };
        let env = env.clone().into_iter().collect();
        let grants = Grants { env, folder: files.snapshot()?, limits: *limits };
        Guest::link(&compiled, code.named(), *role, grants)
    }

    /// Links it and, if it is Python, imports its function and returns what the decorator says.
    pub async fn verify(&self) -> Result<Option<Declared>> {
        let guest = self.guest().await?;
        if let Code::Component(_) = self.code {
            return Ok(None);
        }
        let declared = guest.load_python().await?.map_err(|report| self.cannot_import(&report))?;
        let timeout_s = self.settings.limits.timeout.as_secs_f64();
        match declared.timeout_s {
            Some(asked) if (asked - timeout_s).abs() > 1e-6 => Err((self.settings.code.named())
                .error(
                    format!("declares `timeout_s={asked}`, and the project allows {timeout_s}"),
                    format!("write `timeout_s: {asked}` beside `callable`"),
                )
                .into()),
            _ => Ok(Some(declared)),
        }
    }

    fn cannot_import(&self, report: &str) -> BadInput {
        let mut lines = report.lines().take(200);
        let problem = format!("cannot be imported: {}", lines.next().unwrap_or_default());
        // The bar keeps a guest's line from passing for ours, or for a command to a CI runner.
        (self.settings.code.named().error(problem, "make the module import without an error"))
            .listing(lines.map(|line| format!("│ {line}")))
    }

    /// Links it and, if it is a system, starts it and asks for its name and version.
    pub async fn stated_name(&self) -> Result<Option<(String, Option<String>)>> {
        let guest = self.guest().await?;
        if self.settings.role == Role::Judge {
            return Ok(None);
        }
        let stated = guest.describe().await?.map_err(|failure| {
            let problem = format!("does not start: it {}", failure.message);
            self.settings.code.named().error(problem, "fix the code that runs at start-up")
        })?;
        let brief = |text: String| shortened(&text, 80);
        Ok(stated.map(|identity| (brief(identity.name), identity.version.map(brief))))
    }

    pub async fn lease(&self) -> Result<Lease<'_>> {
        Ok(Lease {
            guest: self.guest().await?,
            instance: self.idle.as_ref().and_then(|idle| idle.lock().ok()?.pop()),
            program: self,
        })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(Ok(mut idle)) = self.program.idle.as_ref().map(Mutex::lock) {
            idle.extend(self.instance.take());
        }
    }
}
