//! Shows how an answer differs from its reference, in a form that needs no colour.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

const PATIENCE: Duration = Duration::from_secs(1);

/// Returns a legend and the lines of the diff. Single lines are compared by word, and anything
/// longer by line.
pub fn of(expected: &Value, output: &Value) -> (&'static str, Vec<String>) {
    let mut settings = TextDiff::configure();
    settings.timeout(PATIENCE);
    let [expected, output] = match (expected, output) {
        (Value::String(expected), Value::String(output)) => [expected.clone(), output.clone()],
        _ => [expected, output].map(|value| {
            let mut value = value.clone();
            value.sort_all_objects();
            format!("{value:#}")
        }),
    };
    if expected.contains('\n') || output.contains('\n') {
        let (expected, output) = (expected + "\n", output + "\n");
        let hunks = settings.diff_lines(&expected, &output).unified_diff().to_string();
        return ("- expected, + output", hunks.split_terminator('\n').map(Into::into).collect());
    }
    let words = settings.diff_words(&expected, &output);
    let changes: Vec<_> = words.iter_all_changes().collect();
    let marked = changes.chunk_by(|left, right| left.tag() == right.tag()).map(|alike| {
        let text: String = alike.iter().map(|change| change.value()).collect();
        match alike[0].tag() {
            ChangeTag::Equal => text,
            ChangeTag::Delete => format!("[-{text}-]"),
            ChangeTag::Insert => format!("{{+{text}+}}"),
        }
    });
    ("[-expected-] {+output+}", vec![marked.collect()])
}
