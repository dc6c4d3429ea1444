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
    let body = outgoing.body().expect("a new request has its body");
    let pending = outgoing_handler::handle(outgoing, None).map_err(error_for)?;
    // If the host has refused the request, the response says why.
    let stream = body.write().expect("a new body has its stream");
    let _ = request
        .body
        .chunks(WRITE_CHUNK)
        .try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
    drop(stream);
    let _ = OutgoingBody::finish(body, None);

    pending.subscribe().block();
    let outcome = pending.get().and_then(Result::ok).expect("it is ready, and is taken once");
    outcome.map(received).map_err(error_for)
}

fn outgoing(request: &Request) -> Result<OutgoingRequest, ()> {
    let (scheme, rest) = match request.url.split_once("://").ok_or(())? {
        ("http", rest) => (Scheme::Http, rest),
        ("https", rest) => (Scheme::Https, rest),
        _ => return Err(()),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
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

fn received(response: IncomingResponse) -> Response {
    let headers = (response.headers().entries().into_iter())
        .map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()))
        .collect();
    let incoming = response.consume().expect("a new response has its body");
    let stream = incoming.stream().expect("a new body has its stream");
    // The host has the whole body already, so the only way for a read to fail is at its end.
    let body = std::iter::from_fn(|| stream.blocking_read(READ_CHUNK).ok()).flatten().collect();
    Response { status: response.status(), headers, body }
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
