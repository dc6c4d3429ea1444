//! Separating a model's reasoning from its answer.

use std::borrow::Cow;

use serde_json::Value;

use super::Artifact;

/// The kind of artifact that holds a model's whole reply, if its answer leaves out the reasoning.
pub const WHOLE_REPLY: &str = "whole-reply/v1";

/// The tags that models put around their reasoning.
const TAGS: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
];

/// `text` without the reasoning that it starts with. Reasoning that never ends leaves nothing.
pub fn without_reasoning(text: &str) -> &str {
    let start = text.trim_start();
    match TAGS.iter().find(|(open, _)| start.starts_with(open)) {
        Some((_, close)) => start.split_once(close).map_or("", |(_, answer)| answer.trim_start()),
        // Some servers put the opening tag in the prompt. Only a closing tag that ends its line, with
        // no space before it, counts then, since an answer may merely mention it.
        None => match text.split_once("</think>") {
            Some((before, answer))
                if !before.contains("<think>")
                    && !before.ends_with(' ')
                    && answer.starts_with(['\r', '\n']) =>
            {
                answer.trim_start()
            }
            _ => text,
        },
    }
}

/// An answer [`without_reasoning`] if it is text, and otherwise as it is.
pub fn final_answer(answer: &Value) -> Cow<'_, Value> {
    match answer.as_str().map(|text| (text, without_reasoning(text))) {
        Some((text, rest)) if rest.len() < text.len() => Cow::Owned(rest.into()),
        _ => Cow::Borrowed(answer),
    }
}

/// An answer with any reasoning that the host left out of it.
pub fn with_reasoning<'a>(answer: &'a Value, artifacts: &'a [Artifact]) -> &'a Value {
    whole_replies(artifacts).find(|whole| *final_answer(whole) == *answer).unwrap_or(answer)
}

/// The replies of a model whose reasoning the host left out, each with that reasoning.
pub fn whole_replies(artifacts: &[Artifact]) -> impl Iterator<Item = &Value> {
    artifacts.iter().filter(|it| it.kind == WHOLE_REPLY).map(|it| &it.payload)
}
