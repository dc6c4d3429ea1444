//! Describes groups of failures, for the "What broke" section of a report.

use std::ops::Range;

use crate::evidence::{Cause, FailureGroup, count_of, printable, shortened};

/// A function that escapes untrusted text for one output format.
pub type Quote = fn(&str) -> String;

/// A sentence about one cause of failure, or about all remaining causes, with any example input.
pub struct Entry {
    pub sentence: String,
    /// The position of the case that the sentence names, and where in the sentence its id is.
    pub case: Option<(u32, Range<usize>)>,
    pub input: Option<String>,
}

/// Describes each group's causes. A message can quote a case, so unless `with_content` is set, only
/// the kinds of error are given.
pub fn entries(failure_groups: &[FailureGroup], with_content: bool, quote: Quote) -> Vec<Entry> {
    let mut entries = Vec::new();
    for FailureGroup { criterion, is_error, cases, kinds, causes } in failure_groups {
        let what = match (criterion, is_error) {
            (None, _) => "Error".into(),
            (Some(name), true) => format!("{} has no verdict", quote(name)),
            (Some(name), false) => format!("{} failed", quote(name)),
        };
        let entry = |cases: u64, cause: &Cause, why: Option<String>| {
            let id = quote(&shortened(&cause.case_id, 60));
            let why = why.map(|why| format!(": {why}")).unwrap_or_default();
            let start = match cases {
                1 => format!("{what} in case "),
                _ => format!("{what} in {cases} cases, such as "),
            };
            let case = Some((cause.position, start.len()..start.len() + id.len()));
            Entry {
                sentence: start + &id + &why,
                case,
                input: with_content.then(|| quote(&cause.input)),
            }
        };
        if !with_content {
            let why =
                (!kinds.is_empty()).then(|| Vec::from_iter(kinds.iter().copied()).join(", or "));
            entries.extend(causes.first().map(|cause| entry(*cases, cause, why)));
            continue;
        }
        for cause in causes {
            let why = (!cause.message.is_empty()).then(|| quote(&cause.message));
            entries.push(entry(cause.cases, cause, why));
        }
        let rest = cases - causes.iter().map(|cause| cause.cases).sum::<u64>();
        if rest > 0 {
            let sentence = format!("{what} in {}, for other causes", count_of(rest, "more case"));
            entries.push(Entry { sentence, case: None, input: None });
        }
    }
    entries
}

pub fn lines(failure_groups: &[FailureGroup], with_content: bool) -> Vec<String> {
    let lines = |Entry { sentence, input, .. }| {
        [Some(sentence), input.map(|input| format!("  input: {input}"))]
    };
    entries(failure_groups, with_content, printable).into_iter().flat_map(lines).flatten().collect()
}
