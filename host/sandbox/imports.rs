//! The host's side of what guests import.

use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::I32Exit;

use super::bindings::Runtime;
use super::bindings::oloproof::eval::{recorder, types};
use super::limits::LimitExceeded;
use super::state::State;
use crate::evidence::{Artifact, Usage, parse_json, shortened};

/// What a record costs besides its text, so that empty ones are not free.
const BYTES_A_RECORD: usize = 128;
/// The artifact kind under which the Python runtime lists the paths that it did not find. The list
/// is not stored as an artifact.
const ABSENT_PATHS: &str = "oloproof/absent-paths";
/// The artifact kind by which the Python runtime says that a judge has `cacheable=False`.
const UNCACHEABLE: &str = "oloproof/uncacheable";
const MOST_ABSENT_PATHS: usize = 200;

/// Makes the linker. All of WASI is linked, since language runtimes import more than they use.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Runtime::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

/// Makes the linker for a core module, which has WASI 0.1 alone.
pub fn module_linker(engine: &Engine) -> wasmtime::Result<wasmtime::Linker<State>> {
    let mut linker = wasmtime::Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_async(&mut linker, |state: &mut State| &mut state.wasi)?;
    // Wasmtime's own refuses the codes from 126.
    let exit = |code: i32| -> wasmtime::Result<()> { Err(I32Exit(code).into()) };
    linker.allow_shadowing(true).func_wrap("wasi_snapshot_preview1", "proc_exit", exit)?;
    Ok(linker)
}

/// What the guest has recorded in the call in progress.
#[derive(Default)]
pub struct Records {
    pub usage: Vec<Usage>,
    pub artifacts: Vec<Artifact>,
    pub panic: Option<String>,
    pub absent_paths: Vec<String>,
    /// Whether the project has one of `absent_paths`, and does not grant it.
    pub met_ungranted_file: bool,
    /// What was wrong with the first invalid record.
    pub flaw: Option<String>,
    /// What remains of the output limit.
    pub bytes_left: usize,
}

impl Records {
    /// Counts `bytes` against the output limit.
    pub fn charge(&mut self, bytes: usize) -> Result<(), LimitExceeded> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(LimitExceeded::Output)?;
        Ok(())
    }
}

impl types::Host for State {}

impl recorder::Host for State {
    fn record_usage(&mut self, usage: types::Usage) -> wasmtime::Result<()> {
        let types::Usage { model, input_tokens, output_tokens, cost_usd } = usage;
        self.records.charge(BYTES_A_RECORD + model.as_ref().map_or(0, String::len))?;
        match cost_usd.filter(|cost| !cost.is_finite() || *cost < 0.0) {
            Some(cost) => {
                self.records.flaw.get_or_insert(format!("it recorded a cost of {cost} dollars"));
            }
            None => {
                let usage = Usage { model, input_tokens, output_tokens, cost_usd };
                if usage.is_known() {
                    self.hooks.0.egress.record_usage(&usage);
                }
                self.records.usage.push(usage);
            }
        }
        Ok(())
    }

    fn record_artifact(&mut self, artifact: types::Artifact) -> wasmtime::Result<()> {
        let types::Artifact { kind, payload } = artifact;
        self.records.charge(BYTES_A_RECORD + kind.len() + payload.len())?;
        match parse_json(&payload) {
            Ok(paths) if kind == ABSENT_PATHS => {
                let paths = paths.as_array().into_iter().flatten().filter_map(|path| path.as_str());
                self.records.absent_paths = paths.take(MOST_ABSENT_PATHS).map(Into::into).collect();
            }
            Ok(_) if kind == UNCACHEABLE => self.hooks.0.egress.avoid_the_cache(),
            Ok(payload) => self.records.artifacts.push(Artifact { kind, payload }),
            Err(error) => {
                let flaw = format!("its artifact `{}` is not JSON: {error}", shortened(&kind, 60));
                self.records.flaw.get_or_insert(flaw);
            }
        }
        Ok(())
    }

    fn record_panic(&mut self, message: String) -> wasmtime::Result<()> {
        self.records.panic = Some(message);
        Ok(())
    }
}
