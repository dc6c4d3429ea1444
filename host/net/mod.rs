//! Everything that leaves the process for the network. The only user of reqwest.
//!
//! A [`Route`] is the only way out. It leads to one origin that the user has consented to, adds
//! that origin's secrets on the way there, and takes all secrets out of what comes back.

mod addresses;
mod client;
mod download;
mod loopback;
mod rate_limit;
mod transport_error;

mod api;
mod redact;
pub mod retry_after;
mod route;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::calls::Meter;
use crate::evidence::{BadInput, Shard};
use crate::project::{Budget, Config, Target, Variables};
use rate_limit::{Endpoint, Pace};

pub use api::CallError;
pub use download::download;
pub use loopback::Loopback;
pub use rate_limit::Turn;
pub use redact::Redactor;
pub use route::{Incoming, Outgoing, Route};
pub use transport_error::TransportError;

/// What the routes of one run share.
pub struct Network {
    pub meter: Arc<Meter>,
    secrets: BTreeMap<String, String>,
    targets: Vec<Target>,
    redactor: Redactor,
    longest_wait: Duration,
    attempts: u32,
    shards: u64,
    /// By origin.
    endpoints: Mutex<HashMap<String, Arc<Endpoint>>>,
    /// By origin and model.
    paces: Mutex<HashMap<(String, String), Arc<Pace>>>,
}

impl Network {
    /// A shard has its share of the budget and of each rate limit.
    pub fn new(
        config: &Config,
        shard: Shard,
        targets: Vec<Target>,
        variables: &Variables,
    ) -> Arc<Self> {
        let secrets: BTreeMap<String, String> = (targets.iter().flat_map(Target::variables))
            .filter_map(|name| Some((name.into(), variables.get(name)?)))
            .collect();
        Arc::new(Self {
            meter: Arc::new(Meter::new(config.budget.share_for(shard), &config.pricing)),
            redactor: Redactor::new(secrets.values().map(String::as_str)),
            secrets,
            targets,
            shards: shard.count,
            longest_wait: Duration::from_secs_f64(config.retries.max_wait_s),
            attempts: config.retries.attempts,
            endpoints: Mutex::default(),
            paces: Mutex::default(),
        })
    }

    /// A network with no origin and no budget, for a run that calls nothing.
    pub fn offline() -> Arc<Self> {
        Arc::new(Self {
            meter: Meter::new(Budget::default(), &[]).into(),
            redactor: Redactor::new([].into_iter()),
            secrets: BTreeMap::new(),
            targets: Vec::new(),
            shards: 1,
            longest_wait: Duration::ZERO,
            attempts: 1,
            endpoints: Mutex::default(),
            paces: Mutex::default(),
        })
    }

    /// Before any call: every variable is set, and the settings for all requests can be read.
    pub fn check(&self) -> Result<(), BadInput> {
        for target in &self.targets {
            for name in target.variables() {
                let problem = match self.secrets.get(name) {
                    None => "is not set",
                    Some(value) if value.contains(char::is_control) => {
                        "holds a line break or a control character"
                    }
                    Some(_) => continue,
                };
                let fix =
                    format!("export it, or write `{name}=...` in .env beside the project's file");
                return Err(BadInput::new(
                    &target.place,
                    format!("the variable {name} {problem}"),
                    fix,
                ));
            }
        }
        if self.targets.is_empty() { Ok(()) } else { client::Settings::read().map(drop) }
    }

    /// Routes with one origin and `model` share a limit on requests a minute.
    pub fn route(self: &Arc<Self>, target: Target, model: &str) -> Route {
        let mut endpoints = self.endpoints.lock().unwrap_or_else(PoisonError::into_inner);
        let endpoint = endpoints.entry(target.origin.clone()).or_default().clone();
        let mut paces = self.paces.lock().unwrap_or_else(PoisonError::into_inner);
        let pace = paces.entry((target.origin.clone(), model.into())).or_default().clone();
        target.requests_per_minute.inspect(|&limit| pace.limit_to(limit / self.shards as f64));
        Route::new(self.clone(), target, endpoint, pace)
    }
}
