//! Turning the settings of a system or an evaluator into something that can be called.

use std::sync::Arc;

use anyhow::Result;

use super::{Program, Setup};
use crate::evidence::BadInput;
use crate::net::Network;
use crate::project::{Concurrency, Config, GuestConfig, Paths, TextSource, Variables};

/// What a system or an evaluator may draw on while it is loaded.
pub struct Loader<'a> {
    pub config: &'a Config,
    pub paths: &'a Paths,
    pub setup: &'a Setup,
    pub concurrency: Concurrency,
    pub variables: &'a Variables,
    pub network: &'a Arc<Network>,
    /// The sandboxed guests that have been loaded so far.
    pub programs: Vec<Arc<Program>>,
}

impl Loader<'_> {
    /// Reads a prompt, a rubric or a schema.
    pub fn text(&self, source: &TextSource) -> Result<String, BadInput> {
        source.contents(&self.config.root)
    }

    /// Reads a guest, and connects it to the origins and the models that it is granted.
    pub async fn program(&mut self, guest: &GuestConfig) -> Result<Arc<Program>> {
        let program = Program::read(self.config, self.paths.guest(guest), self.setup).await?;
        let program = Arc::new(program.connected_to(self.network, self.concurrency));
        self.programs.push(program.clone());
        Ok(program)
    }
}
