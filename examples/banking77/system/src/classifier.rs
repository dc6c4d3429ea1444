//! A linear classifier over words, word pairs and word fragments, trained by the averaged
//! passive-aggressive rule (Crammer et al., "Online Passive-Aggressive Algorithms", 2006).
//!
//! It uses only arithmetic that IEEE 754 fixes to the bit, and no randomness, so it gives the same
//! answers natively and in WebAssembly.

use std::collections::{BTreeSet, HashMap};

use crate::Example;

const PASSES: usize = 8;
const FRAGMENT_LENGTH: usize = 4;

pub struct Classifier {
    labels: Vec<String>,
    feature_ids: HashMap<String, usize>,
    /// One row of `labels.len()` weights for each feature.
    weights: Vec<f32>,
}

impl Classifier {
    pub fn learn(examples: &[Example]) -> Self {
        let labels: BTreeSet<&String> = examples.iter().map(|row| &row.category).collect();
        let labels: Vec<String> = labels.into_iter().cloned().collect();
        let mut feature_ids = HashMap::new();
        let mut encoded: Vec<(Vec<usize>, usize)> = Vec::new();
        for example in examples {
            let ids = features(&example.text).into_iter().map(|feature| {
                let next_id = feature_ids.len();
                *feature_ids.entry(feature).or_insert(next_id)
            });
            let label = labels.partition_point(|label| *label < example.category);
            encoded.push((ids.collect(), label));
        }
        let mut classifier =
            Self { weights: vec![0.0; feature_ids.len() * labels.len()], labels, feature_ids };
        classifier.train(&encoded);
        classifier
    }

    pub fn classify(&self, text: &str) -> &str {
        let known: Vec<usize> = features(text)
            .iter()
            .filter_map(|feature| self.feature_ids.get(feature).copied())
            .collect();
        best(&self.scores(&known), None).map_or("", |label| &self.labels[label])
    }

    fn train(&mut self, examples: &[(Vec<usize>, usize)]) {
        // Each change, times the share of training already done: taking these off at the end
        // leaves the average of the weights over all steps.
        let mut late_changes = vec![0.0; self.weights.len()];
        let mut steps: Vec<usize> = (0..PASSES * examples.len()).collect();
        // The file is sorted by label, so the steps are scrambled.
        steps.sort_by_key(|&step| (step as u32).wrapping_mul(0x9E37_79B9));
        for (done, step) in steps.iter().enumerate() {
            let (ids, label) = &examples[step % examples.len()];
            let scores = self.scores(ids);
            let Some(rival) = best(&scores, Some(*label)) else {
                continue;
            };
            let loss = 1.0 - (scores[*label] - scores[rival]);
            if loss <= 0.0 {
                continue;
            }
            let size = loss / (2 * ids.len()) as f32;
            let progress = done as f32 / steps.len() as f32;
            for id in ids {
                for (column, change) in [(*label, size), (rival, -size)] {
                    let cell = id * self.labels.len() + column;
                    self.weights[cell] += change;
                    late_changes[cell] += change * progress;
                }
            }
        }
        for (weight, late) in self.weights.iter_mut().zip(late_changes) {
            *weight -= late;
        }
    }

    fn scores(&self, feature_ids: &[usize]) -> Vec<f32> {
        let width = self.labels.len();
        let mut scores = vec![0.0; width];
        for id in feature_ids {
            for (score, weight) in scores.iter_mut().zip(&self.weights[id * width..]) {
                *score += weight;
            }
        }
        scores
    }
}

fn best(scores: &[f32], except: Option<usize>) -> Option<usize> {
    (0..scores.len())
        .filter(|&label| Some(label) != except)
        .max_by(|&left, &right| scores[left].total_cmp(&scores[right]))
}

fn features(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let words: Vec<&str> = text
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut features: BTreeSet<String> = words.windows(2).map(|pair| pair.join(" ")).collect();
    for word in words {
        let marked = format!("<{word}>");
        let letters: Vec<char> = marked.chars().collect();
        features.extend(letters.windows(FRAGMENT_LENGTH).map(String::from_iter));
        features.insert(marked);
    }
    features
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_generalises_to_other_forms_of_a_word() {
        let examples = [
            ("my card was stolen", "theft"),
            ("someone stole my wallet", "theft"),
            ("how do I transfer money", "transfer"),
            ("my transfer is late", "transfer"),
        ]
        .map(|(text, category)| Example { text: text.into(), category: category.into() });
        let classifier = Classifier::learn(&examples);
        assert_eq!(classifier.classify("Transferring"), "transfer");
        assert_eq!(classifier.classify("a thief stole it"), "theft");
    }
}
