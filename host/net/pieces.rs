//! Joins the pieces of text in a stream, as a reader of it might.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use serde_json::Value;

use crate::evidence::{parse_json, stream_events};

/// Returns the texts that `body` spells, if it is server-sent events or lines of JSON. Each text is the
/// strings at one place in them, in order.
pub fn joined(body: &str) -> impl Iterator<Item = String> + use<> {
    let mut texts = Texts::default();
    let lines = || body.lines().filter(|line| line.starts_with(['{', '[']));
    if lines().nth(1).is_some() {
        lines().flat_map(parse_json).for_each(|json| texts.add_json(&json, ROOT, ROOT));
    }
    for event in stream_events(&body.replace("\r\n", "\n")) {
        let kind = texts.below(ROOT, event.name.unwrap_or("message"));
        texts.add(texts.below(kind, ()), &event.data);
        event.json().inspect(|json| texts.add_json(json, ROOT, kind));
    }
    texts.0.into_values()
}

/// A hash of the steps that lead to a value, since those may be long.
type Place = u64;

const ROOT: Place = 0;

#[derive(Default)]
struct Texts(HashMap<Place, String>);

impl Texts {
    /// `by_keys` covers only the keys on the way. `exact` also covers the event's name, positions in
    /// lists and `index` fields, which tell apart what a stream sends in turns. Some servers number
    /// every piece instead, so both are needed.
    fn add_json(&mut self, json: &Value, by_keys: Place, exact: Place) {
        match json {
            Value::String(piece) => {
                self.add(by_keys, piece);
                if exact != by_keys {
                    self.add(exact, piece);
                }
            }
            Value::Array(items) => {
                for (position, item) in items.iter().enumerate() {
                    self.add_json(item, by_keys, self.below(exact, position));
                }
            }
            Value::Object(fields) => {
                let exact = json["index"].as_u64().map_or(exact, |index| self.below(exact, index));
                for (key, value) in fields {
                    self.add_json(value, self.below(by_keys, key), self.below(exact, key));
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, place: Place, piece: &str) {
        self.0.entry(place).or_default().push_str(piece);
    }

    fn below(&self, place: Place, step: impl Hash) -> Place {
        self.0.hasher().hash_one((place, step))
    }
}
