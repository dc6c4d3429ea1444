//! Splitting a suite into shards, to run on several machines.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Case;

const MOST_SHARDS: u64 = 10_000;

/// One of `count` parts of a suite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// The shard's number, from 1.
    pub index: u64,
    pub count: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Whether `case` belongs to this shard. That depends on its input alone, so no other row can
    /// move it, and cases that share a call in an unsharded run still share it.
    pub fn holds(self, case: &Case) -> bool {
        case.input_fingerprint() % self.count == self.index - 1
    }

    /// This shard's share of `total`. The shares of all shards add up to `total`.
    pub fn share_of(self, total: u64) -> u64 {
        total / self.count + u64::from(self.index <= total % self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        (parse()
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= MOST_SHARDS))
        .ok_or_else(|| {
            format!("write I/N, such as 1/4, with I from 1 to N and N up to {MOST_SHARDS}")
        })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}
