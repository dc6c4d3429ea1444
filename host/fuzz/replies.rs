//! What servers send.

use http::{HeaderMap, HeaderValue};
use serde_json::json;

use super::{fuzz, fuzz_json};
use crate::calls::{ApiError, EMBEDDINGS, PROVIDERS, Provider, RESPONSES, truncation};
use crate::evaluators::verdict;
use crate::evidence::{Digest, Shard, acts_on_display, printable, without_reasoning};
use crate::net::{Redactor, retry_after};
use crate::report::json_line;

#[test]
fn streams() {
    let samples = [
        r#"data: {"choices": [{"delta": {"content": "a", "tool_calls": [{"index": 0, "id": "b", "function": {"name": "c"}}]}}]}

data: {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1}}

data: [DONE]"#,
        r#"event: content_block_start
data: {"type": "content_block_start", "content_block": {"type": "tool_use", "text": ""}}

data: {"type": "content_block_delta", "index": 0, "delta": {"text": "a", "partial_json": "{}"}}

data: {"type": "message_stop", "usage": {"output_tokens": 1}}"#,
        r#"data: {"type": "response.completed", "response": {"status": "completed", "output": []}}"#,
        r#"[{"tokens": ["sk-", "\"\ud83d", -Infinity], "index": 0}, {"a": [[{}], "é"]}]"#,
    ];
    let redactor = Redactor::new(["sk-secret"].into_iter());
    let path = serde_json::from_value(json!("choices.0.delta.content")).unwrap();
    fuzz(&samples, |bytes| {
        let body = String::from_utf8_lossy(bytes);
        providers().for_each(|provider| drop(provider.read_stream(&body)));
        drop(redactor.response(&mut bytes.into(), true));
        drop([None, Some(&path)].map(|path| crate::systems::streams::read(&body, path)));
    });
}

#[test]
fn replies_and_other_text() {
    const SECRET: &str = "sk-secret/12+34";
    let redactor = Redactor::new([SECRET].into_iter());
    let samples = [
        "So: ```json\n{\"pass\": true, \"rationale\": \"a {b}\"}\n``` {\"pass\": true}",
        "Wed, 21 Oct 2015 07:28:00 GMT",
        "<think>a</think>\n{\"pass\": false}",
        "1.5",
        "6m0s",
        "3/4",
        "###vso[a] {\"key\": \"sk-secret/12+34\"}",
        "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
    ];
    fuzz(&samples, |bytes| {
        let text = &*String::from_utf8_lossy(bytes);
        let _ = (
            verdict::read(text, &json!([text])),
            without_reasoning(text),
            Digest::parse(text),
            text.parse::<Shard>(),
        );
        for (name, value) in ["retry-after", "retry-after-ms"]
            .into_iter()
            .zip(std::iter::repeat(HeaderValue::from_bytes(bytes).ok()))
        {
            retry_after::asked_wait(&HeaderMap::from_iter(
                value.map(|value| (name.parse().unwrap(), value)),
            ));
        }
        let mut body = bytes.to_vec();
        let _ = redactor.response(&mut body, true);
        assert!(!String::from_utf8_lossy(&body).contains(SECRET));
        let line = json_line(&text);
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        for shown in [&printable(text), line.trim_end()] {
            assert!(
                !shown.contains(acts_on_display)
                    && !shown.contains("##[")
                    && !shown.contains("##vso[")
            );
        }
    });
}

#[test]
fn whole_replies_and_errors() {
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3, "input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 1, "cache_creation_input_tokens": 1});
    let call = json!({"id": "a", "type": "function_call", "call_id": "a", "name": "b", "arguments": "{}", "function": {"name": "b", "arguments": "{}"}});
    let samples = [
        json!({"choices": [{"message": {"content": "<think>a</think>b", "tool_calls": [call]}, "finish_reason": "stop"}], "usage": usage}),
        json!({"status": "completed", "output": [call, {"type": "message", "content": [{"type": "output_text", "text": "a"}]}], "usage": usage}),
        json!({"content": [{"type": "text", "text": "a"}, {"type": "tool_use", "id": "a", "name": "b", "input": {}}], "stop_reason": "tool_use", "usage": usage}),
        json!({"error": {"message": "Try again in 1.5s", "code": 429, "type": "a", "details": [{"retryDelay": "2s"}]}}),
    ];
    fuzz_json(&samples, |reply| {
        for provider in providers() {
            drop((provider.read_reply(reply), (provider.tokens)(&reply["usage"])));
        }
        drop((
            ApiError::read(reply, &reply.to_string()),
            truncation(&json!({"messages": [reply]}), &reply["usage"]),
        ));
    });
}

fn providers() -> impl Iterator<Item = &'static Provider> {
    PROVIDERS.into_iter().chain([RESPONSES, EMBEDDINGS])
}
