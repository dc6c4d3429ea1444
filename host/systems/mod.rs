//! What answers a case.

mod guest;
mod http;
mod model;
mod native;
mod recorded;

pub use guest::GuestSystem;
pub use http::HttpSystem;
pub use model::ModelSystem;
pub use native::NativeSystem;
pub use recorded::RecordedSystem;
