//! Formats and writes results. Text from cases, guests and project files goes through `printable`.

mod activity;
pub mod bundle;
pub mod cases;
pub mod check;
mod comparison;
pub mod confusion;
mod diff;
pub mod doctor;
mod event_stream;
mod failure_groups;
mod formats;
pub mod html;
pub mod judges;
mod junit;
mod live;
mod markdown;
mod output;
mod output_file;
pub mod plan;
mod ranking;
pub mod run;
pub mod sheet;
pub mod spending;
mod standings;
mod summary;
mod table;
pub(crate) mod transcript;

pub use activity::Activity;
pub use event_stream::{EventStream, error_event, event_schema};
pub use formats::{Destination, Format, Report};
pub use live::LiveView;
pub use output::{Channel, confirm, json_line};
pub use output_file::OutputFile;
pub use ranking::RankingReport;
pub use standings::StandingsView;

/// Every report format. Each row gives the deciding commands a flag, or a value of `--summary`.
pub const FORMATS: &[Format] = &[markdown::FORMAT, junit::FORMAT, html::FORMAT, ranking::CSV];
