//! Running components that nobody vouches for. The only user of wasmtime.
//!
//! Three lifetimes stay apart: the engine is set up once a process, a component is compiled and
//! linked once a run, and an instance with its limits is made once a case.

mod compile;
mod component_file;
mod crash;
mod engine;
mod files;
mod guest;
mod imports;
mod limits;
mod log;
mod state;

pub use bindings::exports::oloproof::eval::answerer::Request;
pub use compile::{COMPILE_COMMAND, serve_compile};
pub use component_file::ComponentFile;
pub use files::FileSet;
pub use guest::{Instance, SystemGuest};
pub use state::Grants;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "system",
        imports: { default: trappable },
        exports: { default: async },
    });
}
