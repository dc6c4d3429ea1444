//! Counting what a command spends, and holding it to its budget.

use std::sync::{Arc, Mutex};

use crate::evidence::{Halt, Price, Spending, Spent, Usage};
use crate::platform::locked;
use crate::project::Budget;

const REPORT_IT: &str = "check the paths in a service's `usage`, or have the app record its usage";

/// The spending of one run, within the budget of its command.
#[derive(Default)]
pub struct Meter {
    budget: Budget,
    pricing: Vec<Price>,
    /// What the whole command has spent, which the budget is for.
    total: Arc<Mutex<Total>>,
    run: Mutex<RunState>,
    /// Whether other runs are under way, which this one's system must not be able to stop.
    is_entrant: bool,
}

#[derive(Clone, Copy, Default)]
struct Total {
    spent: Spent,
    /// Whether a paid reply reported no usage.
    met_silence: bool,
}

#[derive(Clone, Copy, Default)]
struct RunState {
    spent: Spent,
    /// Whether any answer of the system has reported usage. `None` before the first answer.
    system_reports_usage: Option<bool>,
    /// Whether a rule is about the system's tokens or cost.
    has_usage_rule: bool,
}

impl Meter {
    pub fn new(budget: Budget, pricing: &[Price]) -> Self {
        Self { budget, pricing: pricing.into(), ..Self::default() }
    }

    /// A meter for one of the runs of a ranking, under the same budget.
    pub fn for_entrant(&self) -> Self {
        Self {
            total: self.total.clone(),
            is_entrant: true,
            ..Self::new(self.budget, &self.pricing)
        }
    }

    /// Fails if the budget of tokens or dollars is spent, or cannot be tracked. Call it before work
    /// that may use tokens. They are known only afterwards, so calls in flight can go past the
    /// budget.
    pub fn check(&self) -> Result<(), Halt> {
        let Total { spent: Spent { spending, .. }, met_silence } = *locked(&self.total);
        let RunState { system_reports_usage, has_usage_rule, .. } = *locked(&self.run);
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
        let mut state = locked(&self.total);
        match self.budget.model_calls {
            Some(most) if state.spent.model_calls >= most => {
                Err(Halt::Budget(format!("the budget of {most} model calls is spent")))
            }
            _ => {
                state.spent.model_calls += 1;
                locked(&self.run).spent.model_calls += 1;
                Ok(())
            }
        }
    }

    pub fn record(&self, usage: &Usage) {
        let spending = Spending::of([usage], &self.pricing);
        locked(&self.run).spent.spending += spending;
        let mut total = locked(&self.total);
        total.met_silence |= !spending.is_known();
        total.spent.spending += spending;
    }

    /// Records usage that a system with no network reports. The host has seen all that it really
    /// spent, so in a ranking its word takes nothing from the others' budget.
    pub fn record_claim(&self, usage: &Usage) {
        match self.is_entrant {
            true => locked(&self.run).spent.spending += Spending::of([usage], &self.pricing),
            false => self.record(usage),
        }
    }

    /// Notes an answer of a system that may have spent money on it.
    pub fn note_answer(&self, has_usage: bool) {
        locked(&self.total).met_silence |= !has_usage;
        let mut run = locked(&self.run);
        run.system_reports_usage = run.system_reports_usage.max(Some(has_usage));
    }

    /// Starts a run. If it has a rule on usage, it ends when the system shows that it reports none.
    pub fn begin_run(&self, has_usage_rule: bool) {
        let mut run = locked(&self.run);
        (run.has_usage_rule, run.system_reports_usage) = (has_usage_rule, None);
    }

    /// Counts a model call that came from the cache.
    pub fn count_reuse(&self) {
        locked(&self.run).spent.reused_calls += 1;
    }

    /// Returns what the run that has just ended spent. The budget goes on counting it.
    pub fn end_run(&self) -> Spent {
        std::mem::take(&mut locked(&self.run).spent)
    }
}
