//! Joins the pieces of text that a response sends one at a time, as a reader of it would.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use serde_json::{Deserializer, Value};

use crate::evidence::stream_events;

/// Returns the texts that `body` spells, whether it is server-sent events, lines of JSON or one
/// JSON value. Each text is the strings at one path, in order. Positions in lists are no part of a path.
pub fn joined(body: &str) -> impl Iterator<Item = String> + use<> {
    let mut texts = Texts::default();
    for json in Deserializer::from_str(body).into_iter().map_while(Result::ok) {
        texts.add_json(&json, ROOT, ROOT);
    }
    for event in stream_events(&body.replace("\r\n", "\n")) {
        texts.add(texts.below(ROOT, event.name), &event.data);
        event.json().inspect(|json| texts.add_json(json, ROOT, ROOT));
    }
    texts.0.into_values()
}

/// A hash of the keys that lead to a value, since the keys themselves may be long.
type Path = u64;

const ROOT: Path = 0;

#[derive(Default)]
struct Texts(HashMap<Path, String>);

impl Texts {
    /// `indexed` also covers the `index` fields on the way, which tell apart the tool calls or choices
    /// that a stream sends in turns. Some servers number every piece instead, so both paths are kept.
    fn add_json(&mut self, json: &Value, path: Path, indexed: Path) {
        match json {
            Value::String(piece) => {
                self.add(path, piece);
                if indexed != path {
                    self.add(indexed, piece);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_json(item, path, indexed)),
            Value::Object(fields) => {
                let indexed = json["index"].as_u64().map_or(indexed, |it| self.below(indexed, it));
                for (key, value) in fields {
                    self.add_json(value, self.below(path, key), self.below(indexed, key));
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, path: Path, piece: &str) {
        self.0.entry(path).or_default().push_str(piece);
    }

    fn below(&self, path: Path, step: impl Hash) -> Path {
        self.0.hasher().hash_one((path, step))
    }
}
