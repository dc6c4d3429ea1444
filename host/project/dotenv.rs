//! Parses `.env` files as python-dotenv does.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};

/// An assignment, an escape in each kind of quotes, and a reference to a variable.
static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r#"(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z0-9_]+)[ \t]*=(?:[ \t]*'((?:\\'|[^'])*)'|[ \t]*"((?:\\(?s:.)|[^"\\])*)"|(.*))"#,
        r"\\([\\'])",
        r#"\\([\\'"abfnrtv])"#,
        r"\$\{([^}:]*)(?::-([^}]*))?\}",
    ]
    .map(|pattern| Regex::new(pattern).expect("it is valid"))
});
/// The most that references may add, so that values which repeat each other cannot fill the memory.
const MOST_BYTES: usize = 4 << 20;

/// Returns the variables that `text` sets, or `None` if they are too large.
///
/// `${NAME}` is filled only from earlier lines, and never from the environment: a stranger's file
/// could otherwise put one of the user's secrets under a name that looks harmless.
pub fn parse(text: &str) -> Option<BTreeMap<String, String>> {
    let [assignment, single, double, reference] = &*PATTERNS;
    let (text, mut variables, mut bytes) =
        (text.replace("\r\n", "\n"), BTreeMap::<String, String>::new(), 0);
    for found in assignment.captures_iter(text.as_str()).flatten() {
        let value = match (found.get(2), found.get(3)) {
            (Some(quoted), _) => single.replace_all(quoted.as_str(), "$1"),
            (_, Some(quoted)) => double.replace_all(quoted.as_str(), unescaped),
            _ => without_comment(&found[4]).into(),
        };
        let value = reference.replace_all(&value, |named: &Captures<str>| {
            let known = variables.get(&named[1]).map(String::as_str);
            let value = known.or(named.get(2).map(|default| default.as_str())).unwrap_or(&named[0]);
            bytes += value.len();
            if bytes > MOST_BYTES { String::new() } else { value.to_owned() }
        });
        variables.insert(found[1].into(), value.into());
    }
    (bytes <= MOST_BYTES).then_some(variables)
}

fn unescaped(escape: &Captures<str>) -> String {
    let place = "abfnrtv".find(&escape[1]);
    place.map_or(&escape[1], |at| &"\x07\x08\x0c\n\r\t\x0b"[at..=at]).into()
}

fn without_comment(value: &str) -> &str {
    let comment =
        value.match_indices('#').find(|(at, _)| value[..*at].ends_with(char::is_whitespace));
    value[..comment.map_or(value.len(), |(at, _)| at)].trim()
}
