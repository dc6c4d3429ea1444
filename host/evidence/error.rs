//! The errors that decide the exit code. Any other error is an internal one.

use std::fmt;

use crate::evidence::printable;

/// Something the user wrote or named is wrong. The command exits 2.
#[derive(Clone, Debug, thiserror::Error)]
pub struct BadInput {
    /// Where the problem is, such as `oloproof.yaml:7: system.timeout_s`.
    place: String,
    problem: String,
    listed: Vec<String>,
    fix: String,
}

impl BadInput {
    pub fn new(place: impl ToString, problem: impl ToString, fix: impl ToString) -> Self {
        Self {
            place: place.to_string(),
            problem: problem.to_string(),
            listed: Vec::new(),
            fix: fix.to_string(),
        }
    }

    /// Replaces the problem and the fix, keeping only the place.
    pub fn reworded(self, problem: impl ToString, fix: impl ToString) -> Self {
        Self::new(self.place, problem, fix)
    }

    /// Adds items that are shown under the problem, one a line.
    pub fn listing(mut self, items: impl IntoIterator<Item = String>) -> Self {
        self.listed.extend(items);
        self
    }
}

impl fmt::Display for BadInput {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}: {}", printable(&self.place), printable(&self.problem))?;
        for item in &self.listed {
            writeln!(out, "    {}", printable(item))?;
        }
        write!(out, "  fix: {}", printable(&self.fix))
    }
}

/// A signal or a closed pipe ended the command early. It exits 5.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stopped(pub String);

/// A reason to make no more calls. The command exits 5.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Halt {
    #[error("{0}")]
    Budget(String),
    /// Every further call to an endpoint would fail too.
    #[error("{0}")]
    Hopeless(String),
    /// A model call is not in the cache, and the command may make no request.
    #[error("a model call is not in the cache")]
    NotCached,
}

/// The candidate that `word` is most likely a typo for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 2)
        .map(|candidate| {
            let distance = strsim::osa_distance(&word, &candidate.to_lowercase());
            (distance, candidate)
        })
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 3).min(2))
        .min()
        .map(|(_, candidate)| candidate)
}

/// Advice for a name that is not among `known`.
pub fn suggest(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}
