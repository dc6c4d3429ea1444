use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
};

use super::{READ_CHUNK, WRITE_CHUNK};
use crate::http::{Request, Response};
use crate::{Error, Result, TransientError};

pub fn send(request: &Request) -> Result<Response> {
    let outgoing = outgoing(request)
        .map_err(|()| Error::failed(format!("cannot make a request to {}", request.url)))?;
    let body = outgoing.body().map_err(broken)?;
    let pending = outgoing_handler::handle(outgoing, None).map_err(error_for)?;
    // If the host has refused the request, the response says why.
    let stream = body.write().map_err(broken)?;
    let _ = request
        .body
        .chunks(WRITE_CHUNK)
        .try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
    drop(stream);
    let _ = OutgoingBody::finish(body, None);

    pending.subscribe().block();
    let outcome = pending.get().and_then(Result::ok).ok_or(()).map_err(broken)?;
    received(outcome.map_err(error_for)?)
}

fn outgoing(request: &Request) -> Result<OutgoingRequest, ()> {
    let (scheme, rest) = match request.url.split_once("://").ok_or(())? {
        ("http", rest) => (Scheme::Http, rest),
        ("https", rest) => (Scheme::Https, rest),
        _ => return Err(()),
    };
    let (authority, path) =
        rest.split_at_checked(rest.find(['/', '?']).unwrap_or(rest.len())).ok_or(())?;
    let headers = Fields::new();
    for (name, value) in &request.headers {
        headers.append(name, value.as_bytes()).map_err(drop)?;
    }
    let outgoing = OutgoingRequest::new(headers);
    outgoing.set_method(&Method::Other(request.method.clone()))?;
    outgoing.set_scheme(Some(&scheme))?;
    outgoing.set_authority(Some(authority))?;
    outgoing.set_path_with_query(Some(&format!("/{}", path.strip_prefix('/').unwrap_or(path))))?;
    Ok(outgoing)
}

fn received(response: IncomingResponse) -> Result<Response> {
    let headers = (response.headers().entries().into_iter())
        .map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()))
        .collect();
    let incoming = response.consume().map_err(broken)?;
    let stream = incoming.stream().map_err(broken)?;
    // The host has the whole body already, so the only way for a read to fail is at its end.
    let body = std::iter::from_fn(|| stream.blocking_read(READ_CHUNK).ok()).flatten().collect();
    Ok(Response { status: response.status(), headers, body })
}

/// The error for a step that `wasi:http` promises will succeed. A panic would put this file's line
/// numbers into every component, and so into its cache key.
fn broken((): ()) -> Error {
    Error::failed("the host broke the contract of wasi:http")
}

fn error_for(code: ErrorCode) -> Error {
    let message = format!("the request failed: {code:?}");
    match code {
        ErrorCode::ConnectionRefused
        | ErrorCode::ConnectionTerminated
        | ErrorCode::DestinationNotFound
        | ErrorCode::HttpResponseTimeout => TransientError::new(message).retryable().into(),
        _ => Error::Failed(message),
    }
}
