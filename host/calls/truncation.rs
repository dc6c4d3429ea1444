//! Detects a server that has dropped a part of a long prompt without an error, as Ollama does.

use serde_json::Value;

/// The most words that fit in any server's context.
const ALWAYS_FITS: u64 = 1500;
/// The fewest tokens that a real context holds. A smaller count is only a stand-in for one.
const SMALLEST_CONTEXT: u64 = 64;

/// Says what went wrong, if `usage` counts fewer tokens than the `request` has words. No tokenizer
/// makes so few, so the model cannot have read it all.
pub fn truncation(request: &Value, usage: &Value) -> Option<String> {
    // Some servers leave cached tokens out of the count.
    let counts = [
        &usage["prompt_tokens"],
        &usage["cache_read_input_tokens"],
        &usage["cache_creation_input_tokens"],
    ];
    let read = counts.into_iter().filter_map(Value::as_u64).reduce(u64::saturating_add)?;
    let read = read.max(usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0));
    let texts = request["messages"].as_array()?.iter().filter_map(|it| it["content"].as_str());
    let words: u64 = texts.map(words_in).sum();
    (words > ALWAYS_FITS && (SMALLEST_CONTEXT..words / 10 * 9).contains(&read)).then(|| {
        format!(
            "read only {read} tokens of a prompt of about {words} words, so it dropped a part; \
             raise the server's context size"
        )
    })
}

/// Counts words. In scripts that have no spaces, three characters count as one.
fn words_in(text: &str) -> u64 {
    let is_unspaced = |letter: &char| matches!(letter, '\u{3040}'..='\u{9fff}');
    (text.split_whitespace().count().max(text.chars().filter(is_unspaced).count() / 3)) as u64
}
