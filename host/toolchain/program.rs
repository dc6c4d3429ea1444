//! A project's guest, of any role and any language, as something that can be called.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Setup, fetch, javascript, python, refuse_stale};
use crate::calls::{CallContext, Granted, Task};
use crate::evidence::{Digest, InputFile, Provenance, shortened};
use crate::net::Network;
use crate::platform::locked;
use crate::project::{
    Concurrency, Config, GuestConfig, LocatedCode, LocatedGuest, ProviderGrant, Role, SearchPath,
    Target,
};
use crate::sandbox::{Compiled, ComponentFile, Declared, Egress, FileSet, Grants, Guest, Instance};
use crate::toolchain::Interpreter;

/// A guest whose code and files have been read and hashed. It is linked on first use.
pub struct Program {
    pub settings: GuestConfig,
    /// `settings.config`, as the JSON text that the guest gets.
    pub config: String,
    /// The digest of its code and of all that it is granted.
    pub digest: Digest,
    pub limits_digest: Digest,
    /// The files that the guest sees, including its own modules.
    pub files: FileSet,
    /// Which file it is, if it is a component.
    pub provenance: Option<Provenance>,
    code: Code,
    setup: Setup,
    /// The most calls to it that are in flight.
    at_once: u32,
    granted: Arc<Granted>,
    /// The guest and, if it is Python, the outcome of importing its function.
    guest: OnceCell<(Guest, Option<Result<Declared, String>>)>,
    /// With `reuse_instances`, the instances that are between cases. A lease lasts no longer than
    /// its concurrency slot, so there are never more instances than slots.
    idle: Option<Mutex<Vec<Instance>>>,
}

enum Code {
    /// A component's digest, and its file until it is linked. A ranking has many, and they are large.
    Component(Digest, Mutex<Option<Arc<ComponentFile>>>),
    Python(Box<python::Bundle>, Option<SearchPath>),
    JavaScript(javascript::Bundle, Option<SearchPath>),
}

/// The use of an instance for one case. With `reuse_instances`, dropping it gives the instance
/// back.
pub struct Lease<'a> {
    pub program: &'a Program,
    pub guest: &'a Guest,
    pub instance: Option<Instance>,
    /// Whether the instance may go on to other cases.
    is_shared: bool,
}

impl Program {
    /// Reads and hashes the code and the files. Only Python modules that are new get compiled.
    pub async fn read(project: &Config, located: &LocatedGuest, setup: &Setup) -> Result<Self> {
        let settings = located.config.clone();
        let mut files = FileSet::default();
        located.files.iter().try_for_each(|file| files.add_from_disk(file))?;
        let code = match &located.code {
            LocatedCode::Component { file, source } => {
                let mut component = ComponentFile::read(file, settings.code.named())?;
                if let Some(source) = source {
                    refuse_stale(project, source, &component)?;
                    // It carries copies of the project's own files, which may have been edited since.
                    component.files = FileSet::default();
                }
                return Self::with_component(settings, component, None, files, setup);
            }
            LocatedCode::Python(path) => {
                let site = python::SitePackages::find(&project.root);
                let bundle =
                    python::Bundle::gather(path, &located.files, site.as_ref(), setup).await?;
                // Where the answer is run as code, looking for a file is the answer's failure, and
                // not a missing grant.
                let runs_answers = settings.runs_answers;
                Code::Python(bundle.into(), (!runs_answers).then(|| path.clone()))
            }
            LocatedCode::JavaScript(path) => {
                let bundle = javascript::Bundle::gather(&project.root, path, setup).await?;
                Code::JavaScript(bundle, (!settings.runs_answers).then(|| path.clone()))
            }
            LocatedCode::Remote(remote) => {
                let (component, address) = fetch(remote, settings.code.named(), setup).await?;
                return Self::with_component(settings, component, Some(address), files, setup);
            }
        };
        Ok(Self::new(settings, code, files, setup))
    }

    /// Makes a program from a component alone, with none of the project's files.
    pub fn of_component(
        settings: GuestConfig,
        component: ComponentFile,
        setup: &Setup,
    ) -> Result<Self> {
        Self::with_component(settings, component, None, FileSet::default(), setup)
    }

    /// Makes a program from one Python module of our own, whose function `answer` is called.
    pub async fn of_python(settings: GuestConfig, source: &[u8], setup: &Setup) -> Result<Self> {
        let bundle = python::Bundle::of_module(source, settings.code.named(), setup).await?;
        Ok(Self::new(settings, Code::Python(bundle.into(), None), FileSet::default(), setup))
    }

    fn with_component(
        settings: GuestConfig,
        mut component: ComponentFile,
        address: Option<String>,
        mut files: FileSet,
        setup: &Setup,
    ) -> Result<Self> {
        python::refuse_other_role(&component, settings.role)?;
        files.add_all(&std::mem::take(&mut component.files));
        let provenance = Some(Provenance { sha256: component.sha256, address, claim: None });
        let code = Code::Component(component.digest, Mutex::new(Some(component.into())));
        Ok(Self { provenance, ..Self::new(settings, code, files, setup) })
    }

    /// Connects the guest to its granted origins and models, and sets its concurrency. Until then,
    /// its requests and its calls to models are denied.
    pub fn connected_to(self, network: &Arc<Network>, concurrency: Concurrency) -> Self {
        let at_once = match self.settings.role {
            Role::System | Role::User => concurrency.system,
            // `state_match` starts one too.
            Role::Environment => concurrency.system + concurrency.judge,
            Role::Judge => concurrency.judge,
        };
        Self { granted: Granted::new(&self.settings, network).into(), at_once, ..self }
    }

    fn new(settings: GuestConfig, code: Code, mut files: FileSet, setup: &Setup) -> Self {
        let (code_digest, own_files) = match &code {
            Code::Component(digest, _) => (*digest, &FileSet::default()),
            Code::JavaScript(bundle, _) => (javascript::Bundle::code_digest(), &bundle.files),
            // The bytecode follows from the sources, so it is no part of the digest.
            Code::Python(bundle, _) => (bundle.code_digest(), &bundle.files),
        };
        files.add_all(own_files);
        let config = json!(settings.config).to_string();
        let mut identity = json!({
            "code": code_digest,
            "files": files.digest(),
            "env": settings.env,
            "config": config,
            "network": Vec::from_iter(settings.network.iter().map(Target::identity)),
        "models": Value::from_iter(settings.models.iter().map(|(name, model)| (name, model.identity()))),
            "reuse_instances": settings.reuse_instances,
        });
        if !settings.providers.is_empty() {
            identity["providers"] =
                settings.providers.iter().map(ProviderGrant::identity).collect();
        }
        Self {
            digest: Digest::of_json("program/v1", &identity),
            limits_digest: settings.limits.digest(),
            idle: settings.reuse_instances.then(Mutex::default),
            granted: Arc::default(),
            at_once: 1,
            provenance: None,
            setup: setup.clone(),
            guest: OnceCell::new(),
            settings,
            config,
            files,
            code,
        }
    }

    /// Returns the guest, compiling and linking it on first use.
    pub async fn guest(&self) -> Result<&Guest> {
        Ok(&self.guest.get_or_try_init(|| self.load()).await?.0)
    }

    async fn load(&self) -> Result<(Guest, Option<Result<Declared, String>>)> {
        let (settings, setup, mut files) = (&self.settings, &self.setup, self.files.clone());
        let mut grants =
            Grants { env: settings.sandbox_environment(), ..Grants::none(settings.limits) };
        let (compiled, declared) = match &self.code {
            Code::Component(_, file) => {
                let component = locked(file).clone().context("the component has been linked")?;
                grants.folder = files.snapshot()?;
                let runtime = python::Runtime::default();
                // A component that `build` made from this user's Python runtime is compiled already.
                let compiled = match files.contents(python::ENTRY).is_some()
                    && runtime.installed_digest() == Some(component.digest)
                {
                    true => runtime.compiled(&component.named, setup).await?,
                    false => Compiled::of(&component, &*setup.ui).await?,
                };
                let guest = Guest::link(
                    &compiled,
                    settings.code.named(),
                    settings.role,
                    grants,
                    self.at_once,
                )?;
                locked(file).take();
                return Ok((guest, None));
            }
            Code::JavaScript(bundle, project) => {
                (grants.folder, grants.project) = (files.snapshot()?, project.clone());
                grants.source_map = Some(bundle.source_map.clone());
                (javascript::Engine.prepare(settings, &grants, setup).await?, None)
            }
            Code::Python(bundle, project) => {
                files.add_all(&bundle.bytecode);
                (grants.folder, grants.project) = (files.snapshot()?, project.clone());
                grants.packages = bundle.packages.as_ref().map(|(_, files)| files.folder.clone());
                let python::Prepared { compiled, declared } =
                    python::prepare(bundle, settings, &grants, self.granted.egress(None), setup)
                        .await?;
                (compiled, Some(declared))
            }
        };
        Ok((
            Guest::link(&compiled, settings.code.named(), settings.role, grants, self.at_once)?,
            declared,
        ))
    }

    /// Links it and, if it is Python, imports its function and returns what the decorator says.
    pub async fn verify(&self) -> Result<Option<Declared>> {
        let (_, Some(declared)) = self.guest.get_or_try_init(|| self.load()).await? else {
            return Ok(None);
        };
        let fix = "correct the module, or `callable`";
        let declared =
            declared.clone().map_err(|report| self.settings.cannot_import(&report, fix))?;
        self.settings.require_timeout(declared.timeout_s)?;
        Ok(Some(declared))
    }

    /// Links it and, if it is a system, starts it and asks for its name and version.
    pub async fn stated_name(&self) -> Result<Option<(String, Option<String>)>> {
        let guest = self.guest().await?;
        if self.settings.role != Role::System {
            return Ok(None);
        }
        let stated = guest.describe(self.granted.egress(None)).await?.map_err(|failure| {
            let problem = format!("does not start: it {}", failure.message);
            self.settings.code.named().error(problem, "fix the code that runs at start-up")
        })?;
        let brief = |text: String| shortened(&text, 80);
        Ok(stated.map(|identity| (brief(identity.name), identity.version.map(brief))))
    }

    /// See [`Granted::with_settings`].
    pub fn with_settings(&self, digest: Digest) -> Digest {
        self.granted.with_settings(digest)
    }

    /// The guest's way out of the sandbox, for a call on behalf of `context`.
    pub fn egress(&self, context: &Arc<CallContext>) -> Arc<dyn Egress> {
        self.granted.egress(Some(context))
    }

    /// Whether it reaches only models. See
    /// [`Callee::calls_only_models`](crate::calls::Callee::calls_only_models).
    pub fn calls_only_models(&self) -> bool {
        self.settings.network.is_empty() && self.settings.calls_models()
    }

    pub async fn lease(&self, task: &Task) -> Result<Lease<'_>> {
        // An instance is shown its files as it starts, so a case with files has one to itself.
        let idle = self.idle.as_ref().and_then(|idle| idle.lock().ok()?.pop());
        let is_shared = InputFile::digests_in(&task.input).is_empty();
        Ok(Lease {
            guest: self.guest().await?,
            instance: idle.filter(|_| is_shared),
            is_shared,
            program: self,
        })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(Ok(mut idle)) = self.program.idle.as_ref().map(Mutex::lock) {
            idle.extend(self.instance.take().filter(|_| self.is_shared));
        }
    }
}
