//! Passes when a pattern is found in the answer, or when it is not.

use fancy_regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config::{Definition, Kind};
use super::fields::{Fields, ValueCheck, brief, inner_strings};
use crate::evidence::{BadInput, Judgment, JudgmentStatus, as_text, normalized};
use crate::files::Keys;
use crate::project::Section;

pub const KIND: Kind =
    Kind { name: "regex", keys: || Fields::answer_keys().and(Keys::of::<Pattern>()), read };

#[derive(Deserialize, JsonSchema)]
struct Pattern {
    pattern: String,
    #[serde(default)]
    pass_if: PassIf,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum PassIf {
    #[default]
    Match,
    NoMatch,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let Pattern { pattern, pass_if } = section.read()?;
    let check = RegexCheck { regex: compile("pattern", &pattern, &section.place())?, pass_if };
    let identity = json!({"regex": {"pattern": pattern, "pass_if": pass_if}});
    Fields::read(section)?.define(section, identity, check)
}

/// The backtracking limit. Only look-around and back-references backtrack; other patterns take
/// linear time.
const MOST_BACKTRACKS: usize = 5_000_000;
pub const TOO_MUCH_BACKTRACKING: &str = "the pattern backtracks too much on this text";

struct RegexCheck {
    regex: Regex,
    pass_if: PassIf,
}

/// Compiles a pattern in Python's syntax. `key` and `place` locate it in an error.
pub fn compile(key: &str, pattern: &str, place: &str) -> Result<Regex, BadInput> {
    let build = |pattern: &str| RegexBuilder::new(pattern).backtrack_limit(MOST_BACKTRACKS).build();
    build(&with_pythons_ends(&normalized(pattern))).map_err(|error| {
        // Positions in the error should refer to the pattern as the user wrote it.
        let error = build(pattern).err().unwrap_or(error);
        let fix =
            "correct it, and put it in single quotes so that YAML leaves its backslashes alone";
        BadInput::new(place, format!("`{key}` cannot be read: {error}"), fix)
    })
}

impl ValueCheck for RegexCheck {
    fn applies(&self, _reference: Option<&Value>) -> bool {
        true
    }

    fn may_be_slow(&self) -> bool {
        true
    }

    fn looks_for_leaks(&self) -> bool {
        self.pass_if == PassIf::NoMatch
    }

    fn judge(&self, answer: &Value, _reference: &Value) -> Judgment {
        let mut strings = inner_strings(answer);
        // A pattern that must match describes the whole answer, which one string cannot stand for.
        strings.retain(|_| self.pass_if == PassIf::NoMatch);
        let whole = as_text(answer);
        let mut searches =
            [&*whole].into_iter().chain(strings).map(|text| self.regex.is_match(text));
        match searches.find(|found| !matches!(found, Ok(false))).unwrap_or(Ok(false)) {
            Ok(found) => Judgment::passes_if(found == (self.pass_if == PassIf::Match), || {
                format!("the pattern is {} {}", if found { "in" } else { "not in" }, brief(answer))
            }),
            Err(_) => JudgmentStatus::JudgeError.because(TOO_MUCH_BACKTRACKING),
        }
    }
}

/// Rewrites a pattern so that it means what it does in Python, where `$` also matches before a
/// final newline, and `\Z` only at the very end.
fn with_pythons_ends(pattern: &str) -> String {
    let (mut translated, mut letters) = (String::new(), pattern.chars().peekable());
    let mut is_in_class = false;
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next() {
                Some('Z') => translated += r"\z",
                // In Rust's syntax, `\<` and `\>` would be word boundaries.
                Some(angle @ ('<' | '>')) => translated.push(angle),
                escaped => translated.extend(['\\'].into_iter().chain(escaped)),
            },
            // In Rust's syntax, this would open a nested class.
            '[' if is_in_class => translated += r"\[",
            '[' => {
                is_in_class = true;
                translated.push('[');
                translated.extend(letters.next_if_eq(&'^'));
                translated.extend(letters.next_if_eq(&']').map(|_| r"\]"));
            }
            // At the end of a pattern, this form avoids the backtracking engine.
            '$' if !is_in_class && letters.peek().is_none() => translated += r"(?:$|\n\z)",
            '$' if !is_in_class => translated += r"(?:$|(?=\n\z))",
            _ => {
                is_in_class &= letter != ']';
                translated.push(letter);
            }
        }
    }
    translated
}
