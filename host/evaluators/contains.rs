//! Passes when the reference occurs in the answer.

use std::ops::Range;
use std::sync::LazyLock;

use fancy_regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{Definition, Kind};
use super::fields::{Fields, Untyped, ValueCheck, brief, inner_strings};
use super::numeric_match::is_same_number;
use super::references::scalar_in;
use crate::evidence::{BadInput, Judgment, as_text, case_folded, list_in};
use crate::files::Keys;
use crate::project::Section;

pub const KIND: Kind =
    Kind { name: "contains", keys: || Fields::keys().and(Keys::of::<Contains>()), read };

#[derive(Deserialize, JsonSchema)]
struct Contains {
    #[serde(default)]
    casefold: bool,
    /// Whether the reference must not be part of a longer word.
    #[serde(default)]
    whole_word: bool,
    #[serde(skip)]
    untyped: Untyped,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let fields = Fields::read(section)?;
    let check = Contains { untyped: fields.untyped(section), ..section.read()? };
    let mut identity = json!({"casefold": check.casefold});
    if check.whole_word {
        identity["whole_word"] = json!(true);
    }
    fields.define(section, json!({"contains": identity}), check)
}

impl Contains {
    fn wants_a_number(&self, reference: &Value) -> bool {
        let untyped = reference.as_str().filter(|_| self.untyped.reference);
        reference.is_number() || untyped.and_then(scalar_in).is_some_and(|it| it.is_number())
    }

    /// The reference, if it is a table's cell with digits and no letters, such as `1,200`, `$2` or `5%`.
    fn formatted_number<'a>(&self, reference: &'a Value) -> Option<&'a str> {
        let cell = reference.as_str().filter(|_| self.untyped.reference)?;
        (cell.contains(|letter: char| letter.is_ascii_digit())
            && !cell.contains(char::is_alphabetic))
        .then_some(cell)
    }

    fn is_in(&self, text: &str, reference: &Value) -> bool {
        if self.wants_a_number(reference) {
            let written = as_text(reference);
            let is_it = |number: &str| {
                number.replace(',', "").replace('−', "-").starts_with(written.trim())
                    && is_same_number(&number.into(), reference)
            };
            return numbers_in(text).any(|number| is_it(&text[number]));
        } else if self
            .formatted_number(reference)
            .is_some_and(|cell| !has_formatted_number(text, cell))
        {
            return false;
        }
        let [whole, part] = [text.into(), as_text(reference)]
            .map(|text| if self.casefold { case_folded(&text).into() } else { text });
        if !self.whole_word {
            return whole.contains(&*part);
        }
        whole.char_indices().any(|(start, _)| {
            let (before, rest) = whole.split_at(start);
            !before.ends_with(char::is_alphanumeric)
                && rest
                    .strip_prefix(&*part)
                    .is_some_and(|after| !after.starts_with(char::is_alphanumeric))
        })
    }
}

/// Whether `cell` occurs in `text` with each of its numbers whole: `$2` is in `$2.00`, and not in `$25`.
fn has_formatted_number(text: &str, cell: &str) -> bool {
    let wanted = Vec::from_iter(numbers_in(cell).map(|number| &cell[number]));
    let numbers = Vec::from_iter(numbers_in(text));
    text.match_indices(cell).any(|(start, _)| {
        let here = &numbers[numbers.partition_point(|number| number.end <= start)..];
        let here = here.iter().map(|number| &text[number.clone()]);
        wanted.iter().zip(here).all(|(&wanted, found)| {
            wanted == found || is_same_number(&wanted.into(), &found.into())
        })
    })
}

/// The places of the numbers in a text, each whole: `25`, `-5` and `0.5` do not hold the number 5.
fn numbers_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[-−]?(?:(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)*|\B\.\d+)").expect("it is valid")
    });
    NUMBER.find_iter(text).flatten().map(|found| {
        // After a letter or a digit, a hyphen joins two words, as in `3-5`.
        let number = match text[..found.start()].chars().next_back() {
            Some('.') => found.as_str().trim_start_matches('.'),
            Some(letter) if letter.is_alphanumeric() => found.as_str().trim_start_matches('-'),
            _ => found.as_str(),
        };
        found.end() - number.len()..found.end()
    })
}

impl ValueCheck for Contains {
    /// Excludes a case whose reference is absent or empty, since every answer contains "".
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.is_some_and(|reference| !as_text(reference).is_empty())
    }

    fn validate_reference(&self, reference: &Value) -> Option<String> {
        let in_cell = reference.as_str().filter(|_| self.untyped.reference).and_then(list_in);
        // A cell such as `[1]` may well be the marker of a citation.
        let is_list = in_cell.is_some_and(|items| !matches!(items[..], [Value::Number(_)]));
        (is_list || reference.is_array() || reference.is_object()).then(|| {
            "its reference is a list or an object, and `contains` looks for one text".into()
        })
    }

    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        // In compact JSON, the commas of `[1,200]` would read as separating thousands.
        let is_spread = self.wants_a_number(reference) && (answer.is_array() || answer.is_object());
        let text = if is_spread { format!("{answer:#}").into() } else { as_text(answer) };
        let is_found = self.is_in(&text, reference)
            || inner_strings(answer).iter().any(|text| self.is_in(text, reference));
        Judgment::passes_if(is_found, || {
            format!("{} is not in {}", brief(reference), brief(answer))
        })
    }
}
