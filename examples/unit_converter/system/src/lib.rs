//! Answers questions such as "How many feet are in 3 yards?", from a table of units.

use oloproof_sdk::{Call, Error, Result, fs, log};
use serde::Deserialize;

#[derive(Deserialize)]
struct Config {
    decimals: usize,
}

/// Finds a word among the units, and gives its size in the base unit of its kind.
fn size_of(word: &str, units: &str) -> Option<f64> {
    units.lines().find_map(|line| {
        let (size, names) = line.split_once(' ')?;
        let named = names.split_whitespace().any(|name| name == word);
        named.then(|| size.parse().ok())?
    })
}

fn convert(question: &str, units: &str) -> Option<f64> {
    let question = question.to_lowercase();
    let words: Vec<&str> = question.trim_end_matches(['?', '.']).split(' ').collect();
    let (at, amount) =
        (0..words.len()).find_map(|at| Some((at, words[at].parse::<f64>().ok()?)))?;
    let from = size_of(words.get(at + 1)?, units)?;
    let to = (words[..at].iter().chain(&words[at + 2..])).find_map(|word| size_of(word, units))?;
    Some(amount * from / to)
}

fn answer(question: String, call: &Call) -> Result<String> {
    let Config { decimals } = call.config()?;
    if decimals > 10 {
        return Err(Error::failed("`decimals` must be 10 at most"));
    }
    Ok(match convert(&question, &fs::read_to_string("units.txt")?) {
        Some(value) => format!("{value:.decimals$}"),
        None => {
            log!("found no amount with two units in {question:?}");
            "I don't know".into()
        }
    })
}

oloproof_sdk::system!(answer);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_unit_may_come_first_or_last() {
        let units = "1 m\n1000 km";
        assert_eq!(convert("Convert 2.5 km to m.", units), Some(2500.0));
        assert_eq!(convert("How many km is 500 m?", units), Some(0.5));
        assert_eq!(convert("How far is it?", units), None);
    }
}
