//! Building guests from source. Nothing here runs during `oloproof run` but the staleness check.

mod rust;
mod stamp;

pub use rust::{Target, build};
pub use stamp::{refuse_stale, stamp};
