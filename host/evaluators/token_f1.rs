//! Scores the words that an answer shares with its reference, as SQuAD does (Rajpurkar et al.,
//! 2016).

use std::collections::HashMap;
use std::sync::LazyLock;

use fancy_regex::Regex;
use serde_json::{Value, json};

use super::config::{Definition, Kind};
use super::fields::{Fields, Untyped, ValueCheck};
use crate::evidence::{BadInput, Judgment, as_text, list_in};
use crate::project::Section;

pub const KIND: Kind = Kind { name: "token_f1", keys: Fields::keys, read };

fn read(section: Section) -> Result<Definition, BadInput> {
    let fields = Fields::read(section)?;
    let definition = fields.define(section, json!("token_f1"), TokenF1(fields.untyped(section)))?;
    Ok(Definition { score_range: Some([0.0, 1.0]), ..definition })
}

struct TokenF1(Untyped);

impl ValueCheck for TokenF1 {
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.is_some_and(|reference| !reference.is_null())
    }

    fn worst(&self) -> Judgment {
        Judgment::scored(0.0)
    }

    /// Scores the answer. If the reference is a list, the best score among its items counts. An empty
    /// list means that there is no answer, as in SQuAD 2, so only an empty answer is right.
    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        let in_cell = reference.as_str().filter(|_| self.0.reference).and_then(list_in);
        let references = match in_cell.as_ref().or(reference.as_array()) {
            Some(list) if list.is_empty() => &[Value::Null],
            Some(list) => list.as_slice(),
            None => std::slice::from_ref(reference),
        };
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

/// Counts the words of a value. In scripts that have no spaces, each character is a word.
fn words(value: &Value) -> HashMap<String, usize> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let unspaced =
            r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*";
        [r"\p{P}", unspaced].map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let mut text =
        as_text(value).to_lowercase().replace(|letter: char| letter.is_ascii_punctuation(), "");
    if !text.is_ascii() {
        let [punctuation, unspaced] = &*PATTERNS;
        text = unspaced.replace_all(&punctuation.replace_all(&text, ""), " $0 ").into();
    }
    let mut counts = HashMap::new();
    for word in text.split_whitespace().filter(|word| !["a", "an", "the"].contains(word)) {
        *counts.entry(word.into()).or_default() += 1;
    }
    counts
}
