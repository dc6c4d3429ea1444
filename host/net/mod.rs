//! Everything that leaves the process for the network. The only user of reqwest.
//!
//! A [`Route`] carries every request but the download of a component. It leads to one origin that the user has
//! consented to, adds that origin's secrets on the way there, and takes all secrets out of what comes back.

mod addresses;
mod client;
mod download;
mod pieces;
mod rate_limit;
mod redact;
mod registry;
pub mod retry_after;
mod route;
mod tls;
mod transport_error;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::evidence::BadInput;
use crate::project::{Retries, Target, Variables};

pub use download::download;
pub use rate_limit::RateLimits;
pub use redact::{Redactor, reject_if_redacted};
pub use registry::RegistryComponent;
pub use route::Route;

/// The secrets and rate limits that the routes of one run share. The default has no targets.
#[derive(Default)]
pub struct Network {
    /// The error for a provider whose default address is not the one that its SDK would use.
    other_address: Option<BadInput>,
    secrets: BTreeMap<String, String>,
    targets: Vec<Target>,
    redactor: Redactor,
    longest_wait: Duration,
    shards: u64,
    rate_limits: Arc<RateLimits>,
}

impl Network {
    /// Looks up the secrets of `targets`. Each rate limit is split evenly among `shards`.
    pub fn new(
        targets: Vec<Target>,
        variables: &Variables,
        retries: Retries,
        shards: u64,
        rate_limits: Arc<RateLimits>,
    ) -> Arc<Self> {
        let secrets: BTreeMap<String, String> = (targets.iter().flat_map(Target::variables))
            .filter_map(|name| Some((name.into(), variables.get(name)?)))
            .collect();
        let is_elsewhere = |target: &Target, name: &str| {
            variables.get(name).is_some_and(|address| {
                !format!("{address}/").starts_with(&format!("{}/", target.origin))
            })
        };
        let other_address = targets.iter().find_map(|target| {
            let name = target.address_variables.iter().find(|name| is_elsewhere(target, name))?;
            let problem = format!(
                "{name} names another server, and the key and the cases would go to {}",
                target.origin
            );
            Some(BadInput::new(
                &target.place,
                problem,
                "write the address that you mean, as in `{provider: NAME, base_url: ADDRESS}`",
            ))
        });
        Arc::new(Self {
            other_address,
            redactor: Redactor::new(secrets.values().map(String::as_str)),
            longest_wait: Duration::from_secs_f64(retries.max_wait_s),
            secrets,
            targets,
            shards,
            rate_limits,
        })
    }

    /// Checks, before any call, that the addresses are clear, every variable is set, and the client's
    /// settings can be read.
    pub fn check(&self) -> Result<(), BadInput> {
        self.other_address.clone().map_or(Ok(()), Err)?;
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

    /// Makes a route to `target`. Routes with the same origin and `model` share one
    /// `requests_per_minute` limit.
    pub fn route(self: &Arc<Self>, target: Target, model: &str) -> Route {
        let (endpoint, pace) = self.rate_limits.of(&target.origin, model);
        target.requests_per_minute.inspect(|&limit| pace.limit_to(limit / self.shards as f64));
        Route::new(self.clone(), target, endpoint, pace)
    }
}
