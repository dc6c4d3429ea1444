//! Counting what a command spends, and holding it to its budget.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::evidence::{Halt, Price, Spending, Spent, Usage};
use crate::project::Budget;

const REPORT_IT: &str = "check the paths in a service's `usage`, or have the app record its usage";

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
    /// Whether any answer of this run's system has reported usage. `None` before the first answer.
    system_reports_usage: Option<bool>,
    /// Whether a rule of this run is about the system's tokens or cost.
    has_usage_rule: bool,
}

impl Meter {
    pub fn new(budget: Budget, pricing: &[Price]) -> Self {
        Self { budget, pricing: pricing.into(), state: Mutex::default() }
    }

    /// Fails if the budget of tokens or dollars is spent, or cannot be tracked. Call it before work
    /// that may use tokens. They are known only afterwards, so calls in flight can go past the
    /// budget.
    pub fn check(&self) -> Result<(), Halt> {
        let State {
            spent: Spent { spending, .. },
            met_silence,
            system_reports_usage,
            has_usage_rule,
            ..
        } = *self.state();
        let Budget { tokens, usd, .. } = self.budget;
        let cause = match (tokens, usd) {
            (Some(most), _) if spending.tokens() >= Some(most) => format!("the budget of {most} tokens is spent"),
            (_, Some(most)) if spending.cost_usd >= Some(most) => format!("the budget of ${most} is spent"),
            (_, Some(_)) if spending.unpriced_tokens > 0 => {
                "`budget.usd` cannot be kept, since some tokens have no price; add their model to `pricing`".into()
            }
            _ if met_silence && (tokens.is_some() || usd.is_some()) => {
                format!("`budget` cannot be kept, since a reply reported no usage; {REPORT_IT}, or use `budget.model_calls`")
            }
            _ if has_usage_rule && system_reports_usage == Some(false) => {
                format!("a rule is about tokens or cost, and the system reported no usage; {REPORT_IT}")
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

    /// Notes an answer of a system that may have spent money on it.
    pub fn note_answer(&self, has_usage: bool) {
        let mut state = self.state();
        state.met_silence |= !has_usage;
        state.system_reports_usage = state.system_reports_usage.max(Some(has_usage));
    }

    /// Starts a run. If it has a rule on usage, it ends when the system shows that it reports none.
    pub fn begin_run(&self, has_usage_rule: bool) {
        let mut state = self.state();
        (state.has_usage_rule, state.system_reports_usage) = (has_usage_rule, None);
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
