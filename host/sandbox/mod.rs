//! Runs untrusted components. The only user of wasmtime.
//!
//! There are three lifetimes: a component is compiled once for each user, it is linked and given
//! its pool once a run, and an instance with its limits is made once a case.

mod command;
mod compile;
mod component_file;
pub mod core_module;
mod crash;
mod egress;
mod engine;
mod exports;
mod files;
mod guest;
mod http;
mod imports;
mod limits;
pub mod linking;
mod log;
mod models;
mod queueing;
mod sections;
pub mod snapshot;
mod source_map;
mod state;
mod tools;

pub use bindings::exports::oloproof::eval::answerer::{Identity, Request};
pub use bindings::exports::oloproof::eval::evaluator::{
    Applicability, Scenario, Submission, Verdict,
};
pub use bindings::exports::oloproof::eval::simulator::Setup as EnvironmentSetup;
pub use bindings::exports::oloproof::python::preparation::Declared;
pub use bindings::oloproof::eval::types::Artifact;
pub use compile::{COMPILE_COMMAND, Compiled, Image, serve_compile};
pub use component_file::{ComponentFile, LARGEST_COMPONENT_MIB};
pub use crash::{output_too_large, timed_out};
pub use egress::{Egress, ModelOutcome, ProviderReply};
pub use files::FileSet;
pub use guest::{Guest, Instance};
pub use log::Log;
pub use sections::{append_file, append_stamp};
pub use source_map::SourceMap;
pub use state::Grants;

// The Python runtime's world includes every world of `wit/eval.wit`, so it binds them all.
mod bindings {
    wasmtime::component::bindgen!({
        path: ["wit", "guest-sdk/python/runtime/runtime.wit"],
        world: "oloproof:python/runtime",
        imports: { "oloproof:eval/models.complete": async | trappable,
            "oloproof:eval/tools.call-tool": async | trappable, default: trappable },
        exports: { default: async },
    });
}
