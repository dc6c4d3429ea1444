//! Names the intent of a bank customer's message, after learning from labelled messages.

mod classifier;

use std::sync::LazyLock;

use classifier::Classifier;
use oloproof_sdk::{Call, Result, fs};
use serde::{Deserialize, Serialize};

/// A row of the published files.
#[derive(Deserialize)]
pub struct Example {
    pub text: String,
    pub category: String,
}

#[derive(Serialize)]
pub struct Intent {
    pub label: String,
}

pub fn read_examples(path: &str) -> Result<Vec<Example>> {
    let contents = fs::read(path)?;
    let mut rows = csv::Reader::from_reader(contents.as_slice());
    Ok(rows.deserialize().collect::<Result<_, _>>()?)
}

/// Never changes once learnt, so an instance may serve many cases.
static CLASSIFIER: LazyLock<Result<Classifier>> =
    LazyLock::new(|| Ok(Classifier::learn(&read_examples("data/train.csv")?)));

pub fn answer(text: String, _call: &Call) -> Result<Intent> {
    let classifier = CLASSIFIER.as_ref().map_err(Clone::clone)?;
    Ok(Intent { label: classifier.classify(&text).into() })
}

oloproof_sdk::system!(answer);
