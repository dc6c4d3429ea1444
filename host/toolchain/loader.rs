//! Turning the settings of a system or an evaluator into something that can be called.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::{Program, Setup};
use crate::evidence::{BadInput, printable};
use crate::net::Network;
use crate::project::{
    Concurrency, Config, EpisodeConfig, GuestConfig, Paths, Role, Target, TextSource, Variables,
};

/// What a system or an evaluator may draw on while it is loaded.
pub struct Loader<'a> {
    pub config: &'a Config,
    pub paths: &'a Paths,
    pub setup: &'a Setup,
    pub concurrency: Concurrency,
    pub variables: &'a Variables,
    pub network: &'a Arc<Network>,
    /// That of the project whose cases are run, which may not be the one that has the system.
    pub episode: &'a EpisodeConfig,
    /// The environment, once it is loaded. The system's episodes and the evaluators share it.
    pub environment: &'a OnceCell<Arc<Program>>,
    /// The sandboxed guests that have been loaded so far.
    pub programs: Vec<Arc<Program>>,
}

impl Loader<'_> {
    /// Reads a prompt, a rubric or a schema.
    pub fn text(&self, source: &TextSource) -> Result<String, BadInput> {
        source.contents(&self.config.root)
    }

    /// Says which settings of `.env` an app goes without. It would quietly use its defaults.
    fn note_unseen_settings(&self, guest: &GuestConfig) -> Result<()> {
        let (targets, given) = (self.config.targets(), guest.sandbox_environment());
        let is_unseen = |(name, value): &(&String, &String)| {
            Variables::secrets_in(name, value).is_empty()
                && given.iter().all(|(known, _)| known != *name)
                && !targets.iter().flat_map(Target::variables).any(|used| used == *name)
        };
        let names = Vec::from_iter(
            self.variables.from_file.iter().filter(is_unseen).map(|it| printable(it.0)),
        );
        if guest.role != Role::System || guest.providers.is_empty() || names.is_empty() {
            return Ok(());
        }
        let names = names.join(", ");
        self.setup.ui.note(&format!("Warning: .env sets {names}, which the sandbox does not see. If the app reads one, add it to `system.env`.\n"))
    }

    /// The project's environment, if it has one.
    pub async fn environment(&self) -> Result<Option<Arc<Program>>> {
        let Some(environment) = &self.episode.environment else { return Ok(None) };
        Ok(Some(self.environment.get_or_try_init(|| self.read(&environment.guest)).await?.clone()))
    }

    async fn read(&self, guest: &GuestConfig) -> Result<Arc<Program>> {
        let program = Program::read(self.config, self.paths.guest(guest), self.setup).await?;
        Ok(program.connected_to(self.network, self.concurrency).into())
    }

    /// Reads a guest, and connects it to the origins and the models that it is granted.
    pub async fn program(&mut self, guest: &GuestConfig) -> Result<Arc<Program>> {
        self.note_unseen_settings(guest)?;
        let program = self.read(guest).await?;
        self.programs.push(program.clone());
        Ok(program)
    }
}
