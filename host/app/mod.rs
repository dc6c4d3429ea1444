//! The operations behind the commands. They return data and print nothing.
//!
//! Every run starts and ends in [`lifecycle`].

mod baseline;
mod build;
mod check;
mod clean;
mod estimate;
mod gate;
mod import;
mod judge_labels;
mod labels;
mod lifecycle;
mod merge;
mod project;
mod project_file;
mod ranking;
mod regressions;
pub mod results;
mod run;
mod run_all;
mod scoreboard;
mod sizing;
mod slot_sharing;
mod suite;
mod summary;
mod validation;
mod watch;
mod workspace;

pub use build::{Builder, Built, prepare_example};
pub use check::{CheckedProject, check};
pub use clean::Cleanup;
pub use estimate::{Estimate, EstimateLine, estimate};
pub use gate::{compare, gate, summarize};
pub use import::import_scores;
pub use labels::{ImportedLabels, import_labels, sample_answers};
pub use labels::{Labelling, ToLabel};
pub use lifecycle::Conclusion;
pub use merge::merge;
#[cfg(test)]
pub use project::Project;
pub use project_file::{ProjectFile, SystemChoice};
pub use ranking::{Dropped, RankBy, RankedSystem, Ranking, SystemStatus, rank};
pub use regressions::add_regression_case;
pub use run::{FinishedRun, RunOptions, run};
pub use run_all::run_all;
pub use sizing::{plan_more_cases, suite_feasibility};
pub use summary::Purpose;
pub use summary::Summary;
pub use validation::{StatusChange, review_evaluators};
pub use watch::Watch;
pub use workspace::Workspace;
