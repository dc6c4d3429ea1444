//! Passes when a pattern is found in the answer, or when it is not.

use fancy_regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::BuiltInCheck;
use super::fields::{brief, judge_at};
use crate::error::BadInput;
use crate::evidence::{Case, FieldPath, Judgment, JudgmentStatus, as_text};
use crate::project::{PassIf, Pattern};

/// Only look-around and back-references backtrack. Other patterns take linear time.
const MOST_BACKTRACKS: usize = 5_000_000;

pub struct RegexCheck {
    regex: Regex,
    field: Option<FieldPath>,
    pass_if: PassIf,
}

impl RegexCheck {
    pub fn new(settings: &Pattern, place: &str) -> Result<Self, BadInput> {
        let build =
            |pattern: &str| RegexBuilder::new(pattern).backtrack_limit(MOST_BACKTRACKS).build();
        let regex = build(&with_pythons_ends(&settings.pattern)).map_err(|error| {
            // The positions in it should be those of the pattern as written.
            let error = build(&settings.pattern).err().unwrap_or(error);
            let fix =
                "correct it, and put it in single quotes so that YAML leaves its backslashes alone";
            BadInput::new(place, format!("`pattern` cannot be read: {error}"), fix)
        })?;
        Ok(Self { regex, field: settings.field.clone(), pass_if: settings.pass_if })
    }
}

impl BuiltInCheck for RegexCheck {
    fn may_be_slow(&self) -> bool {
        true
    }

    fn judge(&self, _case: &Case, output: &Value) -> Judgment {
        judge_at(self.field.as_ref(), output, |answer| {
            match self.regex.is_match(&*as_text(answer)) {
                Ok(found) if found == (self.pass_if == PassIf::Match) => {
                    JudgmentStatus::Passed.into()
                }
                Ok(true) => {
                    JudgmentStatus::Failed.because(format!("the pattern is in {}", brief(answer)))
                }
                Ok(false) => JudgmentStatus::Failed
                    .because(format!("the pattern is not in {}", brief(answer))),
                Err(_) => JudgmentStatus::JudgeError
                    .because("the pattern backtracks too much on this answer"),
            }
        })
    }
}

/// In Python, `$` also matches before a final newline, and `\Z` only at the very end.
fn with_pythons_ends(pattern: &str) -> String {
    let (mut translated, mut letters) = (String::new(), pattern.chars().peekable());
    let mut is_in_class = false;
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next() {
                Some('Z') => translated += r"\z",
                // Here these would be the edges of a word.
                Some(angle @ ('<' | '>')) => translated.push(angle),
                escaped => translated.extend(['\\'].into_iter().chain(escaped)),
            },
            // Here it would open a class inside the class.
            '[' if is_in_class => translated += r"\[",
            '[' => {
                is_in_class = true;
                translated.push('[');
                translated.extend(letters.next_if_eq(&'^'));
                translated.extend(letters.next_if_eq(&']').map(|_| r"\]"));
            }
            // Where nothing follows, this spelling keeps the pattern off the backtracking engine.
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
