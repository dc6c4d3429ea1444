//! Text from cases, guests and project files: making it safe to show, and fit to compare.

use std::borrow::Cow;

use caseless::Caseless;
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// `text` on one line, with everything that a terminal would act on spelled out as an escape.
pub fn printable(text: &str) -> String {
    without_log_commands(visible(text))
}

/// Escapes line breaks and everything that a terminal would act on. Unlike [`printable`], it leaves
/// CI log commands alone, so it is for files, which no CI runner reads.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\r' | '\t' => shown.extend(letter.escape_default()),
            _ if acts_on_display(letter) => shown += &format!("\\u{:04x}", u32::from(letter)),
            _ => shown.push(letter),
        }
    }
    shown
}

/// Escapes `##[`, `##vso[` and `##teamcity[`, which CI runners obey anywhere in a line. The escape
/// is also valid in JSON.
pub fn without_log_commands(text: String) -> String {
    if !text.contains("##") {
        return text;
    }
    let mut safe = String::with_capacity(text.len());
    for piece in text.split_inclusive('#') {
        let opens = piece.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        if opens.starts_with('[') && safe.ends_with("##") {
            safe.pop();
            safe += "\\u0023";
        }
        safe += piece;
    }
    safe
}

/// Whether `letter` is a control character, a line separator, a mark that reorders text, or one
/// that XML cannot hold.
pub fn acts_on_display(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{fffe}' | '\u{ffff}')
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first `most` characters of `text`, with an ellipsis if there were more.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// `text` with its middle left out, if it has over `most` characters. An answer's conclusion is at its end.
pub fn abridged(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let at =
        |characters| text.char_indices().nth(characters).map_or(text.len(), |(index, _)| index);
    format!(
        "{}[… {} characters left out …]{}",
        &text[..at(most - most / 2)],
        length - most,
        &text[at(length - most / 2)..]
    )
}

/// Formats a count with its noun, such as `1 case` or `2 cases`.
pub fn count_of(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` in Unicode's composed form (NFC), with each CRLF as LF.
pub fn normalized(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") {
        return text.replace("\r\n", "\n").nfc().collect();
    }
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}

/// `text` with case and Unicode spelling made alike, by Unicode's canonical caseless matching.
pub fn case_folded(text: &str) -> String {
    text.nfd().default_case_fold().nfc().collect()
}

/// Like [`visible`], and keeps the line breaks.
pub fn visible_lines(text: &str) -> String {
    Vec::from_iter(text.lines().map(visible)).join("\n")
}
