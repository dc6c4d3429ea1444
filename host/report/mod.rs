//! Showing results. Text from cases, guests and project files goes through `printable`.

mod activity;
pub mod cases;
pub mod check;
mod comparison;
pub mod confusion;
pub mod doctor;
mod event_stream;
pub mod judges;
mod live;
mod output;
pub mod plan;
pub mod run;
pub mod sheet;
pub mod spending;
pub mod summary;
mod table;

pub use activity::Activity;
pub use event_stream::EventStream;
pub use live::LiveView;
pub use output::{Channel, json_line};
