//! Calls to systems, judges and models.

mod callee;
mod meter;
mod model_config;
pub mod providers;

pub use callee::{Callee, Session};
pub use meter::Meter;

pub use model_config::{model_keys, read_model, read_models};
pub use providers::{Model, PROVIDERS, Provider};
