//! Calls to systems, judges and models.

mod callee;
mod meter;
pub mod providers;

pub use callee::{Callee, Session};
pub use meter::Meter;

