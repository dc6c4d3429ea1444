//! The dispatcher.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use super::progress::Progress;
use super::work::{Answered, Done, RetryNotice, Slot, Workshop};
use super::{Job, Observer, StopCause, Totals};
use crate::evidence::{Case, Digest, Hasher, OnExecutionError, Run};
use crate::store::{Reuse, Store, SuiteId};

/// Cases held in memory beyond those in a slot: enough to keep slots busy during a commit.
const READ_AHEAD: u64 = 64;

impl Job<'_> {
    /// Runs the cases until all are finished or a stop is requested, and returns what was done.
    /// A failure of the host requests a stop too.
    pub async fn carry_out(self, observer: &mut dyn Observer) -> Totals {
        let (notices, retried) = mpsc::unbounded_channel();
        let mut dispatcher = Dispatcher {
            store: self.store,
            run: self.run,
            suite: self.suite,
            use_cache: self.use_cache,
            window: u64::from(self.concurrency.system + self.concurrency.judge) + READ_AHEAD,
            workshop: Arc::new(Workshop {
                system: self.system,
                judges: self.judges,
                system_slots: Semaphore::new(self.concurrency.system as usize),
                judge_slots: Semaphore::new(self.concurrency.judge as usize),
                retries: self.retries,
                notices,
                stop: self.stop.clone(),
            }),
            retried,
            tasks: JoinSet::new(),
            awaiting_call: HashMap::new(),
            next_position: 0,
            progress: Progress::new(&self.run.manifest, observer),
        };
        if let Err(fault) = dispatcher.dispatch().await {
            self.stop.request(StopCause::Fault(format!("{fault:#}")));
        }
        dispatcher.progress.snapshot();
        dispatcher.progress.totals
    }
}

struct Dispatcher<'a> {
    store: &'a Store,
    run: &'a Run,
    suite: SuiteId,
    use_cache: bool,
    /// The most cases that are started and not finished.
    window: u64,
    workshop: Arc<Workshop>,
    retried: mpsc::UnboundedReceiver<RetryNotice>,
    tasks: JoinSet<Done>,
    /// By the key of a call in flight, the cases that share it. The first one started it.
    awaiting_call: HashMap<Digest, Vec<Slot>>,
    next_position: u64,
    progress: Progress<'a>,
}

impl Dispatcher<'_> {
    async fn dispatch(&mut self) -> Result<()> {
        loop {
            self.fill_window()?;
            self.progress.observer.flush();
            // After a stop, calls abandon themselves, and answers already in hand are still judged.
            tokio::select! {
                Some(notice) = self.retried.recv() => self.progress.retried(&notice),
                first = self.tasks.join_next() => {
                    let Some(first) = first else { return Ok(()) };
                    let rest = std::iter::from_fn(|| self.tasks.try_join_next());
                    let done = [first].into_iter().chain(rest).collect::<Result<_, _>>()?;
                    self.settle(done)?;
                }
            }
        }
    }

    fn fill_window(&mut self) -> Result<()> {
        let end = (self.progress.totals.done + self.window).min(self.run.manifest.suite.cases);
        while self.next_position < end && self.workshop.stop.cause().is_none() {
            let position = self.next_position;
            let case = self.store.case_at(self.suite, position)?;
            self.start(Slot { position, case })?;
            self.next_position += 1;
        }
        Ok(())
    }

    fn start(&mut self, slot: Slot) -> Result<()> {
        let input = slot.case.input.to_string();
        let key = execution_key(self.run.manifest.system_digest, &input);
        if let Some(sharers) = self.awaiting_call.get_mut(&key) {
            sharers.push(slot);
        } else if let Some((id, execution)) =
            self.store.find_execution(self.run, key, self.reuse(&slot.case))?
        {
            self.judge(Answered { slot, id, execution, from_cache: true });
        } else {
            self.tasks.spawn(self.workshop.clone().call(key, slot.case.id.clone(), input));
            self.awaiting_call.insert(key, vec![slot]);
        }
        Ok(())
    }

    /// A crash that counts as a failure is a result. Were it not kept, each rerun would draw again
    /// for the failures alone, until the gate passed.
    fn reuse(&self, case: &Case) -> Reuse {
        let mut criteria = self.run.manifest.criteria.iter().zip(&self.workshop.judges);
        let crash_counts = criteria.any(|(criterion, judge)| {
            criterion.on_execution_error == OnExecutionError::Fail
                && judge.exclusion(case).is_none()
        });
        match (self.use_cache, crash_counts) {
            (false, _) => Reuse::Nothing,
            (true, false) => Reuse::Answers,
            (true, true) => Reuse::AnswersAndCrashes(self.workshop.system.limits_digest()),
        }
    }

    fn judge(&mut self, answered: Answered) {
        self.tasks.spawn(self.workshop.clone().judge(answered));
    }

    /// Commits finished work. An answer is stored before it is judged, and a case before its
    /// events are emitted.
    fn settle(&mut self, done: Vec<Done>) -> Result<()> {
        let batch = self.store.batch()?;
        let (mut called, mut judged) = (Vec::new(), Vec::new());
        for work in done {
            match work {
                Done::Called(key, execution) => {
                    let limits = self.workshop.system.limits_digest();
                    let id = batch.add_execution(self.run, key, limits, &execution)?;
                    called.push((key, id, execution));
                }
                Done::Judged(case) => {
                    batch.add_result(
                        self.run,
                        case.position,
                        case.execution,
                        case.from_cache,
                        &case.judgments,
                    )?;
                    judged.push(case);
                }
                Done::Abandoned => {}
            }
        }
        batch.commit()?;

        for (key, id, execution) in called {
            let sharers = self.awaiting_call.remove(&key).unwrap_or_default();
            let copies = std::iter::repeat_n(execution, sharers.len());
            for (rank, (slot, execution)) in sharers.into_iter().zip(copies).enumerate() {
                self.judge(Answered { slot, id, execution, from_cache: rank > 0 });
            }
        }
        while let Ok(notice) = self.retried.try_recv() {
            self.progress.retried(&notice);
        }
        judged.iter().for_each(|case| self.progress.finished(case));
        Ok(())
    }
}

/// `input` is the very text that the system gets, since even the order of keys can change an answer.
fn execution_key(system: Digest, input: &str) -> Digest {
    const REPLICATE: u32 = 0;
    let mut key = Hasher::new("execution/v1");
    key.add(system.0);
    key.add(REPLICATE.to_le_bytes());
    key.add(input);
    key.finish()
}
