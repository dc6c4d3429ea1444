//! Cases, suites and their digests.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::canonical::canonical_object;
use super::{Digest, Hasher};
use super::{EpisodeSetup, rough_bytes};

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
    /// What to do about an id that no case has.
    pub const GIVE_AN_ID: &str =
        "give an `id` of the dataset; rows that are mapped without one are numbered from 1";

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

    /// Estimates the memory that the case uses.
    pub fn rough_bytes(&self) -> usize {
        let episode = self.episode.as_deref();
        let values = [&self.input].into_iter().chain(&self.expected).chain(self.metadata.values());
        let of_episode = episode.into_iter().flat_map(|it| it.initial_state.iter().chain(&it.user));
        let texts = episode.into_iter().flat_map(|it| &it.turns).chain([&self.id]);
        values.chain(of_episode).map(rough_bytes).chain(texts.map(String::len)).sum()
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

/// A case as the store keeps it.
pub struct WrittenCase {
    pub id: String,
    pub json: String,
}

impl From<&Case> for WrittenCase {
    fn from(case: &Case) -> Self {
        Self { id: case.id.clone(), json: serde_json::to_string(case).expect("a case is JSON") }
    }
}

/// Builds a suite's [`rows_digest`](Suite::rows_digest).
pub struct RowsHasher(Hasher);

impl RowsHasher {
    pub fn new() -> Self {
        Self(Hasher::new("rows/v1"))
    }

    pub fn add(&mut self, case: &WrittenCase) {
        self.0.add(&case.json);
    }

    pub fn finish(self) -> Digest {
        self.0.finish()
    }
}
