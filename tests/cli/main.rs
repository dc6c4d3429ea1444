//! The real binary, driven as a user drives it, on real components and a real store.
#![cfg(unix)]

mod bad_input;
mod cache;
mod concurrency;
mod consent;
mod datasets;
mod events;
mod exact_match;
mod examples;
mod files;
mod gate;
mod hostile;
mod interruptions;
mod live_view;
mod plan;
mod retries;
mod stored_runs;
mod support;
