//! What went wrong in a run, grouped by cause.

use std::collections::{BTreeSet, HashMap};

use super::{FailureKind, shortened};

const CAUSES_KEPT: usize = 3;
/// The most causes that are tracked. Beyond this, cases with new causes are only counted.
const CAUSES_TRACKED: usize = 1000;
const LONGEST_MESSAGE: usize = 400;

/// The cases that went wrong in one way: no answer, or no verdict or a failure on one criterion.
pub struct FailureGroup {
    /// The criterion, or `None` if the system gave no answer.
    pub criterion: Option<String>,
    pub is_error: bool,
    pub cases: u64,
    /// The kinds of the system's errors, in words. Unlike a message, they hold no case's text.
    pub kinds: BTreeSet<&'static str>,
    /// The commonest causes, with the most frequent first.
    pub causes: Vec<Cause>,
}

/// The cases of a [`FailureGroup`] that have the same message, or errors with similar ones.
pub struct Cause {
    /// The message of the first case with this cause.
    pub message: String,
    pub cases: u64,
    pub position: u32,
    /// The first case's id. The caller fills in this and `input`.
    pub case_id: String,
    pub input: String,
}

#[derive(Default)]
pub struct FailureGroupBuilder {
    causes: HashMap<String, Cause>,
    cases: u64,
    kinds: BTreeSet<&'static str>,
    last_position: Option<u32>,
}

impl FailureGroupBuilder {
    /// Adds a case that went wrong. Cases must be added in order. Each counts once, for the first
    /// of its replicates that is added.
    pub fn add(&mut self, position: u32, message: &str, is_error: bool, kind: Option<FailureKind>) {
        if self.last_position.replace(position) == Some(position) {
            return;
        }
        self.cases += 1;
        self.kinds.extend(kind.map(FailureKind::in_words));
        let message = shortened(message, LONGEST_MESSAGE);
        let gist = if is_error { gist(&message) } else { message.clone() };
        if let Some(cause) = self.causes.get_mut(&gist) {
            cause.cases += 1;
        } else if self.causes.len() < CAUSES_TRACKED {
            let (case_id, input) = Default::default();
            self.causes.insert(gist, Cause { message, cases: 1, position, case_id, input });
        }
    }

    pub fn finish(self, criterion: Option<String>, is_error: bool) -> FailureGroup {
        let mut causes: Vec<Cause> = self.causes.into_values().collect();
        causes.sort_by_key(|cause| (std::cmp::Reverse(cause.cases), cause.position));
        causes.truncate(CAUSES_KEPT);
        FailureGroup { criterion, is_error, cases: self.cases, kinds: self.kinds, causes }
    }
}

/// Strips ids and times from a message, since they would make each case a cause of its own. A
/// status such as 429 stays.
fn gist(message: &str) -> String {
    let is_an_id =
        |word: &&str| word.len() > 3 && word.contains(|letter: char| letter.is_ascii_digit());
    let words = message
        .split_whitespace()
        .map(|word| word.trim_matches(|letter: char| letter.is_ascii_punctuation()));
    words.filter(|word| !is_an_id(word)).collect::<Vec<_>>().join(" ")
}
