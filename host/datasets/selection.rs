//! Selecting a part of a dataset, for exploring or as a shard.

use std::num::NonZeroU64;

use clap::Args;
use serde_json::{Value, json};

use crate::evidence::{Case, Shard, SliceKey};

#[derive(Clone, Default, Args)]
#[group(id = "selection", multiple = true)]
pub struct Selection {
    /// Explore on the first N cases. A part of the suite decides nothing
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    /// Explore on this case. May be repeated
    #[arg(long = "case", value_name = "ID", allow_hyphen_values = true)]
    pub(super) ids: Vec<String>,
    /// Explore on the cases with this value. May be repeated, and all must hold
    #[arg(long = "where", value_name = "metadata.KEY=VALUE", value_parser = condition)]
    conditions: Vec<(SliceKey, String)>,
    /// Run this part of the suite, into a store of its own. `oloproof merge` joins the parts and decides
    #[arg(long, value_name = "I/N", conflicts_with_all = ["limit", "ids", "conditions", "baseline", "baseline_config"])]
    pub shard: Option<Shard>,
}

fn condition(text: &str) -> Result<(SliceKey, String), &'static str> {
    let parts = text.strip_prefix("metadata.").and_then(|rest| rest.split_once('='));
    parts.map(|(key, value)| (SliceKey(key.into()), value.into())).ok_or("write metadata.KEY=VALUE")
}

impl Selection {
    pub fn is_a_part(&self) -> bool {
        self.shard.is_some()
            || self.limit.is_some()
            || !self.ids.is_empty()
            || !self.conditions.is_empty()
    }

    pub(super) fn identity(&self) -> Value {
        json!([self.limit, self.ids, self.conditions, self.shard])
    }

    /// Whether `case` is selected, given that `taken` cases have been selected before it.
    pub(super) fn takes(&self, case: &Case, taken: u64) -> bool {
        self.limit.is_none_or(|limit| taken < limit.get())
            && self.shard.is_none_or(|shard| shard.holds(case))
            && (self.ids.is_empty() || self.ids.contains(&case.id))
            && self
                .conditions
                .iter()
                .all(|(key, value)| key.value_in(&case.metadata).as_ref() == Some(value))
    }
}
