//! Scores the words that an answer shares with its reference, as SQuAD does (Rajpurkar et al.,
//! 2016).

use std::collections::HashMap;

use serde_json::{Value, json};

use super::config::{Definition, Kind};
use super::fields::{Fields, ValueCheck};
use crate::evidence::{BadInput, Judgment, as_text};
use crate::project::Section;

pub const KIND: Kind = Kind { name: "token_f1", keys: Fields::keys, read };

fn read(section: Section) -> Result<Definition, BadInput> {
    let definition = Fields::read(section)?.define(section, json!("token_f1"), TokenF1)?;
    Ok(Definition { score_range: Some([0.0, 1.0]), ..definition })
}

struct TokenF1;

impl ValueCheck for TokenF1 {
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.is_some_and(|reference| {
            !reference.is_null() && reference.as_array().is_none_or(|list| !list.is_empty())
        })
    }

    fn worst(&self) -> Judgment {
        Judgment::scored(0.0)
    }

    /// Scores the answer. If the reference is a list, the best score among its items counts.
    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        let references =
            reference.as_array().map_or(std::slice::from_ref(reference), Vec::as_slice);
        let got = words(answer);
        let score = |wanted: HashMap<String, usize>| {
            let shared: usize = got
                .iter()
                .map(|(word, count)| wanted.get(word).map_or(0, |theirs| *count.min(theirs)))
                .sum();
            match got.values().chain(wanted.values()).sum::<usize>() {
                0 => 1.0,
                all => 2.0 * shared as f64 / all as f64,
            }
        };
        Judgment::scored(references.iter().map(words).map(score).fold(0.0, f64::max))
    }
}

fn words(value: &Value) -> HashMap<String, usize> {
    let text =
        as_text(value).to_lowercase().replace(|letter: char| letter.is_ascii_punctuation(), "");
    let mut counts = HashMap::new();
    for word in text.split_whitespace().filter(|word| !["a", "an", "the"].contains(word)) {
        *counts.entry(word.into()).or_default() += 1;
    }
    counts
}
