//! What calls cost.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Usage;

/// In dollars for a million tokens.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a map with `model`, `input_per_mtok` and `output_per_mtok`"
)]
pub struct Price {
    pub model: String,
    pub input_per_mtok: f64,
    pub output_per_mtok: f64,
}

/// A sum of usage. What was never reported is absent, and not zero.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Those of the tokens that `cost_usd` leaves out.
    pub unpriced_tokens: u64,
}

impl Spending {
    /// The cost in dollars, unless some tokens have no price.
    pub fn whole_cost(&self) -> Option<f64> {
        self.cost_usd.filter(|_| self.unpriced_tokens == 0)
    }

    /// Adds up `usage`. A reported cost is used as it is. Otherwise the cost comes from `pricing`.
    pub fn of<'a>(usage: impl IntoIterator<Item = &'a Usage>, pricing: &[Price]) -> Self {
        let mut sum = Self::default();
        for Usage { model, input_tokens, output_tokens, cost_usd } in usage {
            let mut one = Self {
                input_tokens: *input_tokens,
                output_tokens: *output_tokens,
                ..Self::default()
            };
            let price = pricing.iter().find(|price| Some(&price.model) == model.as_ref());
            let priced = price.filter(|_| one.tokens().is_some()).map(|price| {
                let millions = |tokens: &Option<u64>| tokens.unwrap_or(0) as f64 / 1e6;
                millions(input_tokens) * price.input_per_mtok
                    + millions(output_tokens) * price.output_per_mtok
            });
            one.cost_usd = cost_usd.or(priced);
            one.unpriced_tokens = one.tokens().filter(|_| one.cost_usd.is_none()).unwrap_or(0);
            sum += one;
        }
        sum
    }

    pub fn tokens(&self) -> Option<u64> {
        sum(self.input_tokens, self.output_tokens, u64::saturating_add)
    }

    pub fn is_known(&self) -> bool {
        self.tokens().is_some() || self.cost_usd.is_some()
    }

    pub fn times(self, factor: f64) -> Self {
        let scale = |tokens: u64| (tokens as f64 * factor).round() as u64;
        Self {
            input_tokens: self.input_tokens.map(scale),
            output_tokens: self.output_tokens.map(scale),
            cost_usd: self.cost_usd.map(|cost| cost * factor),
            unpriced_tokens: scale(self.unpriced_tokens),
        }
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = sum(self.input_tokens, other.input_tokens, u64::saturating_add);
        self.output_tokens = sum(self.output_tokens, other.output_tokens, u64::saturating_add);
        // JSON has no infinity.
        self.cost_usd =
            sum(self.cost_usd, other.cost_usd, |left, right| (left + right).min(f64::MAX));
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
    }
}

fn sum<T>(left: Option<T>, right: Option<T>, add: impl Fn(T, T) -> T) -> Option<T> {
    left.into_iter().chain(right).reduce(add)
}

/// What a run itself paid for. A cached call is no part of it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    /// Requests to models and to HTTP or native systems, retries included.
    pub model_calls: u64,
    /// Model calls that came from the cache, in the cases that were run again. They cost nothing.
    #[serde(default)]
    pub reused_calls: u64,
    #[serde(rename = "usage")]
    pub spending: Spending,
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.model_calls += other.model_calls;
        self.reused_calls += other.reused_calls;
        self.spending += other.spending;
    }
}
