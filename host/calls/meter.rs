//! Counting what a command spends, and holding it to its budget.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::evidence::{Halt, Price, Spending, Spent, Usage};
use crate::project::Budget;

/// The spending of one command, however many runs it makes.
#[derive(Default)]
pub struct Meter {
    budget: Budget,
    pricing: Vec<Price>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What the whole command has spent, which the budget is for.
    spent: Spent,
    /// The part of `spent` since the last run ended.
    by_this_run: Spent,
    /// Whether a paid reply reported no usage.
    met_silence: bool,
}

impl Meter {
    pub fn new(budget: Budget, pricing: &[Price]) -> Self {
        Self { budget, pricing: pricing.into(), state: Mutex::default() }
    }

    /// Fails if the budget of tokens or dollars is spent, or cannot be tracked. Call it before work
    /// that may use tokens. They are known only afterwards, so calls in flight can go past the
    /// budget.
    pub fn check(&self) -> Result<(), Halt> {
        let State { spent: Spent { spending, .. }, met_silence, .. } = *self.state();
        let Budget { tokens, usd, .. } = self.budget;
        let cause = match (tokens, usd) {
            (Some(most), _) if spending.tokens() >= Some(most) => format!("the budget of {most} tokens is spent"),
            (_, Some(most)) if spending.cost_usd >= Some(most) => format!("the budget of ${most} is spent"),
            (_, Some(_)) if spending.unpriced_tokens > 0 => {
                "`budget.usd` cannot be kept, since some tokens have no price; add their model to `pricing`".into()
            }
            _ if met_silence && (tokens.is_some() || usd.is_some()) => {
                "`budget` cannot be kept, since a reply reported no usage; use `budget.model_calls`".into()
            }
            _ => return Ok(()),
        };
        Err(Halt::Budget(cause))
    }

    /// Counts a paid request before it is sent. Fails if the budget does not allow it.
    pub fn count_call(&self) -> Result<(), Halt> {
        self.check()?;
        let mut state = self.state();
        match self.budget.model_calls {
            Some(most) if state.spent.model_calls >= most => {
                Err(Halt::Budget(format!("the budget of {most} model calls is spent")))
            }
            _ => {
                state.spent.model_calls += 1;
                state.by_this_run.model_calls += 1;
                Ok(())
            }
        }
    }

    pub fn record(&self, usage: &Usage) {
        let spending = Spending::of([usage], &self.pricing);
        let mut state = self.state();
        state.met_silence |= !spending.is_known();
        state.spent.spending += spending;
        state.by_this_run.spending += spending;
    }

    /// Counts a model call that came from the cache.
    pub fn count_reuse(&self) {
        self.state().by_this_run.reused_calls += 1;
    }

    /// Returns what the run that has just ended spent. The budget goes on counting it.
    pub fn end_run(&self) -> Spent {
        std::mem::take(&mut self.state().by_this_run)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
