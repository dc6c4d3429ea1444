//! Calls to models and to the network.

use oloproof_sdk::http::Request;
use oloproof_sdk::model::{self, Format, Message, Tool, ToolChoice};
use oloproof_sdk::{Call, Result};
use serde_json::{Value, json};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingRequest, Scheme};

/// Two turns, with a tool call between them.
pub fn converse(call: &Call) -> Result<Value> {
    let object = json!({"type": "object"});
    let mut request = model::Request {
        messages: vec![Message::System("Be brief".into()), Message::User("Add".into())],
        tools: vec![Tool {
            name: "add".into(),
            description: "Adds".into(),
            parameters: object.clone(),
        }],
        tool_choice: ToolChoice::Named("add".into()),
        format: Format::JsonSchema(object),
        max_tokens: Some(50),
        temperature: Some(0.5),
        stop: vec!["END".into()],
    };
    let first = call.complete("writer", request.clone())?;
    let asked = first.tool_calls[0].clone();
    request.messages.push(first.into());
    request.messages.push(Message::Tool {
        call_id: asked.id,
        content: "3".into(),
        is_error: false,
    });
    Ok(json!([asked.arguments, call.complete("writer", request)?.text]))
}

pub fn fetch(order: &Value) -> Result<Value> {
    let text = |key: &str| order[key].as_str().unwrap_or_default();
    let mut request = Request::post(text("url"), text("body")).header("x-guest", "1");
    request.method = order["method"].as_str().unwrap_or("POST").into();
    for (name, value) in order["headers"].as_object().into_iter().flatten() {
        request = request.header(name, value.as_str().unwrap_or_default());
    }
    let response = request.send()?;
    let echo = response.headers.iter().find(|(name, _)| name == "x-echo").map(|(_, value)| value);
    Ok(json!({"status": response.status, "echo": echo, "body": String::from_utf8(response.body)?}))
}

fn request_to(authority: &str) -> OutgoingRequest {
    let request = OutgoingRequest::new(Fields::new());
    request.set_method(&Method::Post).unwrap();
    request.set_scheme(Some(&Scheme::Http)).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some("/")).unwrap();
    request
}

pub fn start_requests(authority: &str) {
    let start = |_| outgoing_handler::handle(request_to(authority), None).unwrap();
    for _ in 0..100 {
        let pending: Vec<_> = (0..30).map(start).collect();
        pending.iter().for_each(|response| response.subscribe().block());
    }
}

pub fn upload_for_ever(authority: &str) {
    let request = request_to(authority);
    let body = request.body().unwrap();
    let _pending = outgoing_handler::handle(request, None).unwrap();
    let stream = body.write().unwrap();
    loop {
        let _ = stream.blocking_write_and_flush(&[0; 4096]);
    }
}
