//! The host's side of what guests import.

use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi_http::{Error as HttpError, RequestOptions, WasiBody, WasiHttpHooks};

use super::bindings::Runtime;
use super::bindings::oloproof::eval::{models, recorder, types};
use super::limits::{BODY_CHUNK_BYTES, Breach};
use super::log::Log;
use super::state::State;
use crate::evidence::{Artifact, Usage, parse_json, shortened};

/// What a record costs besides its text, so that empty ones are not free.
const BYTES_A_RECORD: usize = 128;

/// All of WASI is linked, since language runtimes import more than they use.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Runtime::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

/// What the guest has recorded in the call in progress.
#[derive(Default)]
pub struct Records {
    pub usage: Vec<Usage>,
    pub artifacts: Vec<Artifact>,
    pub panic: Option<String>,
    /// The first record that broke the contract.
    pub flaw: Option<String>,
    /// Of the limit on output.
    pub bytes_left: usize,
}

impl Records {
    pub fn charge(&mut self, bytes: usize) -> Result<(), Breach> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Breach::Output)?;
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
            None => self.records.usage.push(Usage { model, input_tokens, output_tokens, cost_usd }),
        }
        Ok(())
    }

    fn record_artifact(&mut self, artifact: types::Artifact) -> wasmtime::Result<()> {
        let types::Artifact { kind, payload } = artifact;
        self.records.charge(BYTES_A_RECORD + kind.len() + payload.len())?;
        match parse_json(&payload) {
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

impl models::Host for State {
    fn complete(
        &mut self,
        request: models::ModelRequest,
    ) -> wasmtime::Result<Result<models::ModelReply, types::CallError>> {
        let denial = format!(
            "denied a call to the model `{}`: no model is granted",
            shortened(&request.model, 60)
        );
        self.log.note(&denial);
        Ok(Err(types::CallError::Failed(denial)))
    }
}

/// Denies every HTTP request, and says so in the guest's log.
pub struct NoNetwork(pub Log);

type Pending<T> = Box<dyn Future<Output = Result<T, HttpError>> + Send>;

impl WasiHttpHooks for NoNetwork {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _options: Option<RequestOptions>,
        _response_handled: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let host = shortened(request.uri().host().unwrap_or_default(), 255);
        self.0.note(&format!("denied a request to {host}: no network is granted"));
        Box::new(async { Err(HttpError::HttpRequestDenied) })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK_BYTES
    }
}
