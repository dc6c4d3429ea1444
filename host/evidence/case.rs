//! Cases, suites and their digests.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::EpisodeSetup;
use super::canonical::canonical_object;
use super::{Digest, Hasher};

/// One row of a dataset.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    pub input: Value,
    pub expected: Option<Value>,
    pub metadata: Map<String, Value>,
    pub group_id: Option<String>,
    pub time_order: Option<Value>,
    /// Only in a project that has a conversation or an environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub episode: Option<Box<EpisodeSetup>>,
}

impl Case {
    /// A 64-bit hash of the case's input and of its episode's set-up.
    pub fn input_fingerprint(&self) -> u64 {
        let [a, b, c, d, e, f, g, h, ..] = match &self.episode {
            None => Digest::of_json("input/v1", &self.input).0,
            Some(episode) => Digest::of_json("episode-input/v1", &json!([self.input, episode])).0,
        };
        u64::from_le_bytes([a, b, c, d, e, f, g, h])
    }

    /// What a list shows of the case: its input or, if it has none, how its episode starts.
    pub fn opening(&self) -> Value {
        match &self.episode {
            Some(episode) if self.input.is_null() => {
                (episode.turns.first().map(|turn| json!(turn)))
                    .or_else(|| episode.user.clone().or_else(|| episode.initial_state.clone()))
                    .unwrap_or_default()
            }
            _ => self.input.clone(),
        }
    }

    /// A digest of everything in the case but its id.
    pub fn digest(&self) -> Digest {
        let (metadata, group_id) = (Value::Object(self.metadata.clone()), json!(self.group_id));
        let members = [
            ("input", &self.input),
            ("expected", self.expected.as_ref().unwrap_or(&Value::Null)),
            ("metadata", &metadata),
            ("group_id", &group_id),
        ];
        let time_order = self.time_order.as_ref().map(|order| ("time_order", order));
        let mut digest = Hasher::new("scenario/v1");
        let episode = self.episode.as_ref().map(|episode| json!(episode));
        let optional =
            time_order.into_iter().chain(episode.as_ref().map(|episode| ("episode", episode)));
        digest.add(canonical_object(members.into_iter().chain(optional)));
        digest.finish()
    }
}

/// What is known of a dataset after reading all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    /// A digest that is the same for the same cases, in any order and formatting.
    pub digest: Digest,
    /// A digest that also covers the order of rows and of keys, which a system can tell apart.
    pub rows_digest: Digest,
    pub cases: u64,
    pub is_grouped: bool,
    pub is_time_ordered: bool,
}

/// Digests a suite, keeping only a few bytes of each case.
pub struct SuiteBuilder {
    /// The digest and the line of each case, by its id.
    seen: BTreeMap<Box<str>, (Digest, u64)>,
    rows: Hasher,
    is_grouped: bool,
    is_time_ordered: bool,
}

impl SuiteBuilder {
    pub fn new() -> Self {
        Self {
            seen: BTreeMap::new(),
            rows: Hasher::new("rows/v1"),
            is_grouped: false,
            is_time_ordered: false,
        }
    }

    /// Adds a case. If its id is already used, fails with the line of the earlier case.
    pub fn add(&mut self, case: &Case, line: u64) -> Result<(), u64> {
        match self.seen.entry(case.id.as_str().into()) {
            Entry::Occupied(earlier) => return Err(earlier.get().1),
            Entry::Vacant(slot) => slot.insert((case.digest(), line)),
        };
        serde_json::to_writer(&mut self.rows, case).expect("a hasher takes any bytes");
        self.is_grouped |= case.group_id.is_some();
        self.is_time_ordered |= case.time_order.is_some();
        Ok(())
    }

    pub fn finish(self) -> Suite {
        // The canonical text of `[[id, digest], ...]`, without building it whole.
        let mut hasher = Hasher::new("suite/v1");
        hasher.add("[");
        for (index, (id, (digest, _))) in self.seen.iter().enumerate() {
            hasher.add(if index == 0 { "" } else { "," });
            serde_json::to_writer(&mut hasher, &(id, digest)).expect("a hasher takes any bytes");
        }
        hasher.add("]");
        Suite {
            digest: hasher.finish(),
            rows_digest: self.rows.finish(),
            cases: self.seen.len() as u64,
            is_grouped: self.is_grouped,
            is_time_ordered: self.is_time_ordered,
        }
    }
}
