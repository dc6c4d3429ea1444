//! What answers a case.

mod guest;
mod http;
mod model;
mod native;

pub use guest::GuestSystem;
pub use http::HttpSystem;
pub use model::ModelSystem;
pub use native::NativeSystem;
