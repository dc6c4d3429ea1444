//! Separating a model's reasoning from its answer.

use std::borrow::Cow;

use serde_json::Value;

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
        // Some servers put the opening tag in the prompt. Only a closing tag on a line of its own
        // counts then, since an answer may merely mention it.
        None => match text.split_once("\n</think>\n") {
            Some((before, answer)) if !before.contains("<think>") => answer.trim_start(),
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
