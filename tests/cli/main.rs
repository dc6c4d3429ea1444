//! The real binary, driven as a user drives it, on real components and a real store.
//!
//! Tests that need more than Rust are ignored. CI runs them with `--include-ignored`.
#![cfg(unix)]

mod artifacts;
mod bad_input;
mod behaviours;
mod build;
mod cache;
mod check;
mod ci_reports;
mod clean;
mod compare;
mod concurrency;
mod consent;
mod datasets;
mod durability;
mod early_stopping;
mod events;
mod exact_match;
mod examples;
mod exploring;
mod export;
mod files;
mod gate;
mod guest_network;
mod hostile;
mod http_system;
mod init;
mod interruptions;
mod judges;
mod labels;
mod live_view;
mod manual;
mod metrics;
mod models;
mod native;
mod plan;
mod python;
mod python_imports;
mod rate_limits;
mod reaching;
mod reading;
mod recorded;
mod retries;
mod rubric;
mod schemas;
mod shards;
mod spending;
mod stored_runs;
mod strangers;
mod support;
mod text_checks;
mod workflow;
