//! Which earlier work a run builds on.

use std::collections::HashMap;

use anyhow::Result;

use crate::evidence::{Case, Execution, Run};
use crate::store::{ExecutionId, Runs, Store};

/// Where a run may take answers, verdicts and model calls from, in place of making calls.
pub struct Sources {
    pub answers: Answers,
    /// Whether verdicts and model calls are reused.
    pub use_cache: bool,
}

/// Where a run takes the system's answers from.
pub enum Answers {
    /// The system, unless one of these runs has the answer.
    Reused(Runs),
    /// One stored run. The system is never called.
    Stored(Box<StoredAnswers>),
}

/// The answers of a stored run.
pub struct StoredAnswers {
    pub run: Run,
    /// The position in that run of each case, by its id.
    positions: HashMap<String, u32>,
}

impl Sources {
    /// The sources of a run that reuses everything it can.
    pub const ALL: Self = Self { answers: Answers::Reused(Runs::All), use_cache: true };
}

impl StoredAnswers {
    pub fn new(store: &Store, run: Run) -> Result<Self> {
        let positions = store.positions(store.suite_of(&run)?)?;
        Ok(Self { run, positions })
    }

    /// Finds the execution for a replicate of the case that has this one's id and input.
    pub fn find(
        &self,
        store: &Store,
        case: &Case,
        replicate: u32,
    ) -> Result<Option<(ExecutionId, Execution)>> {
        match self.positions.get(&case.id) {
            Some(&position)
                if let stored = store.case_at(store.suite_of(&self.run)?, position.into())?
                    && (&stored.input, &stored.episode) == (&case.input, &case.episode) =>
            {
                store.execution_in(&self.run, position.into(), replicate)
            }
            _ => Ok(None),
        }
    }
}
