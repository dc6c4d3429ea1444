//! Rewrites the errors of the parser and of serde for someone who is editing a YAML file.

use super::{Document, Key};
use crate::evidence::{BadInput, shortened, suggest};

pub const NEST_LESS: &str = "nest values 128 deep at most";

/// Explains why `file` cannot be parsed as YAML.
pub fn syntax(file: &str, error: &serde_yaml::Error) -> BadInput {
    let place = match error.location() {
        Some(location) => format!("{file}:{}", location.line()),
        None => file.into(),
    };
    let problem = error.to_string();
    let fixes = [
        ("duplicate entry", "keep one of the two"),
        ("more than one document", "remove the `---` line that starts the second"),
        ("expands to", "use fewer aliases, or save a large dataset as JSONL"),
        ("repetition limit", "use fewer aliases"),
        ("recursion limit", NEST_LESS),
        ("must be finite", "write an ordinary number"),
        ("unknown anchor", "put a value that starts with `*` in quotes"),
    ];
    let fix = fixes.iter().find(|(sign, _)| problem.contains(sign)).map_or(
        "indent with spaces and not tabs, close every bracket and quote, and put a value that \
         holds `: `, `#`, `*` or `!` in quotes",
        |(_, fix)| fix,
    );
    BadInput::new(place, format!("cannot read this YAML: {}", shortened(&problem, 300)), fix)
}

/// Explains serde's `message` about an unknown key, a missing key or a wrong value at `key`.
pub fn shape(document: &Document, key: Key, message: &str) -> BadInput {
    let (found, wanted) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let names = |text| str::split(text, '`').skip(1).step_by(2).collect::<Vec<_>>();
    let name = names(found).first().copied().unwrap_or_default();
    let (problem, fix) = if found.starts_with("unknown field") {
        ("unknown key".into(), suggest(name, &names(wanted)))
    } else if found.starts_with("unknown variant") {
        (format!("unknown value `{name}`"), suggest(name, &names(wanted)))
    } else if found.starts_with("missing field") {
        (format!("`{name}` is missing"), format!("add `{name}: ...`"))
    } else if wanted == "field identifier" && !name.is_empty() {
        (format!("`{name}` is read as a key"), "write a number with a decimal point and no comma, and put a text that has a comma in quotes".into())
    } else {
        let found = found.split_once(": ").map_or(found, |(_, found)| found);
        let problem = format!("{} is not allowed here", shortened(plainly(found), 80));
        (problem, format!("write {}", plainly(wanted)))
    };
    document.error(&key, problem, fix)
}

fn plainly(term: &str) -> &str {
    match term {
        "u32" | "u64" => "a whole number, without quotes",
        "a nonzero u32" => "a whole number from 1, without quotes",
        "f64" => "a number, without quotes",
        "a boolean" => "`true` or `false`",
        "a string" | "path string" => "text, in quotes if it looks like something else",
        "a sequence" => "a list, such as `[a, b]`",
        "a Value::Tagged enum" => "one of the words that the manual lists for this key",
        "sequence" => "a list",
        "map" => "a map",
        "unit value" => "an empty value",
        other => other,
    }
}
