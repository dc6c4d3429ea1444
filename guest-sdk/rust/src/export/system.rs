use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Reply, begin, read};
use crate::register::Answer;
use crate::{Error, finite};

pub mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "agent", pub_export_macro: true });
}

pub use bindings::exports::oloproof::eval::answerer::{Guest, Identity, Request};

pub fn identity(name: &str, version: &str) -> Option<Identity> {
    Some(Identity { name: name.into(), version: Some(version.into()) })
}

pub fn answer<I: DeserializeOwned, O: Serialize>(
    request: Request,
    answer: Answer<I, O>,
) -> Reply<String> {
    let mut call = begin(request.config).with_attempt(request.attempt);
    call.replicate = request.replicate;
    let output = answer(read(&request.input, "the case's input")?, &call)?;
    finite::check(&output)
        .and_then(|()| serde_json::to_string(&output))
        .map_err(|error| Error::failed(format!("cannot write the answer as JSON: {error}")).into())
}
