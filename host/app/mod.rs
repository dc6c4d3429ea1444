//! The operations behind the commands. They return data and print nothing.
//!
//! Every run starts and ends in [`lifecycle`].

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
pub mod results;
mod run;
mod sizing;
mod suite;
mod summary;
mod validation;
mod workspace;

pub use build::{Builder, Built, prepare_example};
pub use check::{CheckedProject, check};
pub use clean::Cleanup;
pub use estimate::{Estimate, EstimateLine, estimate};
pub use gate::{compare, gate, summarize};
pub use import::import_scores;
pub use labels::{ImportedLabels, import_labels, sample_answers};
pub use lifecycle::Conclusion;
pub use merge::merge;
#[cfg(test)]
pub use project::Project;
pub use project::ProjectFile;
pub use run::{FinishedRun, RunOptions, run};
pub use sizing::{plan_more_cases, suite_feasibility};
pub use summary::Summary;
pub use validation::{StatusChange, review_evaluators};
pub use workspace::Workspace;
