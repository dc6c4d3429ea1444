//! Describes groups of failures, for the "What broke" section of a report.

use crate::evidence::{Cause, FailureGroup, count_of, printable, shortened};

/// A function that escapes untrusted text for one output format.
pub type Quote = fn(&str) -> String;

/// A sentence about one cause of failure, or about all remaining causes, with any example input.
pub struct Entry {
    pub sentence: String,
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
        let sentence = |cases: u64, cause: &Cause, why: Option<String>| {
            let id = quote(&shortened(&cause.case_id, 60));
            let why = why.map(|why| format!(": {why}")).unwrap_or_default();
            match cases {
                1 => format!("{what} in case {id}{why}"),
                _ => format!("{what} in {cases} cases, such as {id}{why}"),
            }
        };
        if !with_content {
            let why =
                (!kinds.is_empty()).then(|| Vec::from_iter(kinds.iter().copied()).join(", or "));
            entries.extend(
                causes
                    .first()
                    .map(|cause| Entry { sentence: sentence(*cases, cause, why), input: None }),
            );
            continue;
        }
        for cause in causes {
            let why = (!cause.message.is_empty()).then(|| quote(&cause.message));
            entries.push(Entry {
                sentence: sentence(cause.cases, cause, why),
                input: Some(quote(&cause.input)),
            });
        }
        let rest = cases - causes.iter().map(|cause| cause.cases).sum::<u64>();
        if rest > 0 {
            let sentence = format!("{what} in {}, for other causes", count_of(rest, "more case"));
            entries.push(Entry { sentence, input: None });
        }
    }
    entries
}

pub fn lines(failure_groups: &[FailureGroup], with_content: bool) -> Vec<String> {
    let lines = |Entry { sentence, input }| {
        [Some(sentence), input.map(|input| format!("  input: {input}"))]
    };
    entries(failure_groups, with_content, printable).into_iter().flat_map(lines).flatten().collect()
}
