//! What answers a case.

mod guest;

pub use guest::GuestSystem;
