//! Runs a job's cases: starts their calls, shares identical ones, and commits results in batches.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::OptionFuture;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::Schedule;
use super::evaluate::{Evaluation, JudgeRequest};
use super::executor::{Answered, Call, CaseReplicate, Done, Executor};
use super::progress::Progress;
use super::{Answers, EvaluationPlan, Job, Sources};
use crate::calls::{Notice, RunContext};
use crate::evaluators::Judge;
use crate::evidence::{Digest, Execution, JudgmentStatus, Run, Totals};
use crate::platform::{Observer, StopCause};
use crate::store::{self, CaseResult, ExecutionId, JudgeCall, Reuse, Runs, Store, SuiteId};

/// The memory budget for cases that are started beyond the concurrency slots, to keep the slots
/// busy during a commit. Their number is estimated from the largest answer or case so far.
const READ_AHEAD_BYTES: usize = 4 << 20;
/// The fewest and the most cases to read ahead.
const READ_AHEAD: (usize, usize) = (16, 2048);
/// With so many calls waiting for a slot, those that end soon after a commit are batched into the next one.
const LONG_QUEUE: u64 = 256;
const BETWEEN_COMMITS: Duration = Duration::from_millis(4);

/// A model call of an unfinished case is committed at most this long after the last commit.
const LONGEST_UNSAVED: Duration = Duration::from_millis(50);

impl Job<'_> {
    /// Runs the cases until all are finished or a stop is requested, and returns what was done.
    /// A failure of the host requests a stop too.
    pub async fn run(self, observer: &mut dyn Observer) -> Totals {
        let (sender, notices) = mpsc::unbounded_channel();
        // A store without model calls spares each call its look-up.
        let has_calls = || self.store.has_model_calls().unwrap_or(true);
        let cache = (self.sources.use_cache && has_calls()).then(|| self.store.call_cache());
        let mut dispatcher = Dispatcher {
            store: self.store,
            run: self.run,
            suite: self.suite,
            plan: self.plan,
            sources: self.sources,
            slots: u64::from(self.plan.concurrency.system + self.plan.concurrency.judge),
            largest_bytes: None,
            evaluated: VecDeque::new(),
            allowance: self.schedule.allowance(),
            schedule: self.schedule,
            executor: Arc::new(Executor {
                slots: self.slots,
                context: Arc::new(RunContext {
                    cache,
                    notices: Some(sender),
                    ..self.plan.context()
                }),
                stop: self.stop.clone(),
            }),
            notices,
            unsaved: Vec::new(),
            tasks: JoinSet::new(),
            awaiting_call: HashMap::new(),
            being_judged: HashMap::new(),
            finished: Vec::new(),
            started: 0,
            stored: 0,
            progress: Progress::new(&self.run.manifest, observer),
        };
        if let Err(error) = dispatcher.dispatch().await {
            self.stop.request(StopCause::Error(store::explain(&error)));
        }
        dispatcher.progress.snapshot();
        dispatcher.progress.totals
    }
}

struct Dispatcher<'a> {
    store: &'a Store,
    run: &'a Run,
    suite: SuiteId,
    plan: &'a EvaluationPlan,
    sources: &'a Sources,
    slots: u64,
    /// The size of the largest case with its answer so far, or `None` before the first answer.
    largest_bytes: Option<usize>,
    /// Answers whose checks were quick, and needed no task.
    evaluated: VecDeque<Done>,
    executor: Arc<Executor>,
    notices: mpsc::UnboundedReceiver<Notice>,
    /// The notices about model calls that are not yet committed.
    unsaved: Vec<Notice>,
    tasks: JoinSet<Done>,
    /// The waiters for each call in flight, by its key and limits. The first waiter started it.
    awaiting_call: HashMap<(Digest, Digest), Vec<Waiter>>,
    /// Results that await judges, by position and replicate, each with the number still to come.
    being_judged: HashMap<(u64, u32), (CaseResult, usize)>,
    /// Finished results that are not yet committed.
    finished: Vec<CaseResult>,
    /// `started` and `stored` count replicates, not cases.
    started: u64,
    stored: u64,
    schedule: &'a mut dyn Schedule,
    allowance: Option<watch::Receiver<u64>>,
    progress: Progress<'a>,
}

/// The case that may start now.
enum Next {
    At(u64),
    /// It waits for other runs.
    Held,
    None,
}

enum Waiter {
    Answer(Box<CaseReplicate>),
    Judgment { slot: (u64, u32), criterion: usize, judge: Arc<dyn Judge> },
}

impl Dispatcher<'_> {
    async fn dispatch(&mut self) -> Result<()> {
        let mut last_commit = Instant::now();
        loop {
            let is_held = self.store.reading(|| self.fill_window())?;
            self.progress.observer.flush();
            // After a stop, calls cancel themselves, but answers already received still get the
            // checks that need no call.
            let mut first = None;
            if self.evaluated.is_empty() {
                tokio::select! {
                    Some(notice) = self.notices.recv() => {
                        self.receive_notice(notice);
                        continue;
                    }
                    () = sleep_until(last_commit + LONGEST_UNSAVED), if !self.unsaved.is_empty() => {}
                    Some(_) = OptionFuture::from(self.allowance.as_mut().map(watch::Receiver::changed)), if is_held => continue,
                    () = self.executor.stop.is_requested(), if is_held => continue,
                    joined = self.tasks.join_next(), if !(is_held && self.tasks.is_empty()) => match joined {
                        Some(joined) => first = Some(joined),
                        None => return self.commit(Vec::new()),
                    },
                }
                if self.tasks.len() as u64 > self.slots + LONG_QUEUE {
                    sleep_until(last_commit + BETWEEN_COMMITS).await;
                }
            }
            let rest = std::iter::from_fn(|| self.tasks.try_join_next());
            let done = first.into_iter().chain(rest).collect::<Result<_, _>>()?;
            self.commit(done)?;
            last_commit = Instant::now();
            // The runs of a ranking share a thread, and one that is all cached never waits.
            tokio::task::yield_now().await;
        }
    }

    fn receive_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Retry { case_id, criterion, attempt, wait_ms } => {
                if criterion.is_none() {
                    self.schedule.retried(wait_ms);
                }
                self.progress.retried(&case_id, criterion, attempt, wait_ms)
            }
            _ => self.unsaved.push(notice),
        }
    }

    fn read_ahead(&self) -> usize {
        match self.largest_bytes {
            // Answers that run ahead of their judges may turn out not to be needed.
            _ if self.schedule.may_stop() => 0,
            Some(bytes) => (READ_AHEAD_BYTES / bytes.max(1)).clamp(READ_AHEAD.0, READ_AHEAD.1),
            None => READ_AHEAD.0,
        }
    }

    /// Starts as many cases as there is room for. Returns whether the next one waits for other runs.
    fn fill_window(&mut self) -> Result<bool> {
        let mut next = self.next_case();
        if let Next::At(first) = next {
            self.store.visit_cases_from(self.suite, first, |position, case| {
                let replicate =
                    (self.started % u64::from(self.run.manifest.analysis.replicates)) as u32;
                self.start(CaseReplicate { position, replicate, case })?;
                self.started += 1;
                next = self.next_case();
                Ok(if let Next::At(position) = next { Some(position) } else { None })
            })?;
        }
        Ok(matches!(next, Next::Held))
    }

    fn next_case(&mut self) -> Next {
        let manifest = &self.run.manifest;
        let replicates = u64::from(manifest.analysis.replicates);
        let (place, room) =
            (self.started / replicates, self.stored + self.slots + self.read_ahead() as u64);
        if self.started >= room.min(manifest.suite.cases * replicates)
            || self.executor.stop.cause().is_some()
        {
            Next::None
        } else if self.allowance.as_mut().is_some_and(|cases| place >= *cases.borrow_and_update()) {
            Next::Held
        } else {
            Next::At(self.schedule.position(place))
        }
    }

    fn start(&mut self, slot: CaseReplicate) -> Result<()> {
        match &self.sources.answers {
            Answers::Reused(runs) => {
                let call = Call::to_system(self.plan.system.clone(), &slot.case, slot.replicate);
                let reuse = Reuse { runs, counted: self.plan.counted_on(&slot.case) };
                self.request(call, reuse, Waiter::Answer(slot.into()))
            }
            Answers::Stored(answers) => {
                let found = answers.find(self.store, &slot.case, slot.replicate)?;
                let (id, execution) = found.context("a stored answer has gone")?;
                self.deliver(Waiter::Answer(slot.into()), id, execution, true);
                Ok(())
            }
        }
    }

    /// Gives `waiter` the reply from the store, from a call in flight or from a new call.
    fn request(&mut self, call: Call, reuse: Reuse, waiter: Waiter) -> Result<()> {
        let limits = call.callee.limits_digest();
        if let Some(sharers) = self.awaiting_call.get_mut(&(call.key, limits)) {
            sharers.push(waiter);
        } else if let Some((id, execution)) =
            self.store.find_execution(Some(self.run), call.key, limits, reuse)?
        {
            self.deliver(waiter, id, execution, true);
        } else {
            self.awaiting_call.insert((call.key, limits), vec![waiter]);
            self.tasks.spawn(self.executor.clone().call(call));
        }
        Ok(())
    }

    fn deliver(&mut self, waiter: Waiter, id: ExecutionId, execution: Execution, from_cache: bool) {
        match waiter {
            Waiter::Answer(slot) => {
                let answered = Answered { slot: *slot, id, execution, from_cache };
                self.largest_bytes = self.largest_bytes.max(Some(answered.rough_bytes()));
                let evaluation = Evaluation::start(
                    &self.plan.evaluators,
                    &answered.slot.case,
                    &answered.execution,
                );
                if evaluation.has_slow_checks() {
                    self.tasks.spawn(self.executor.clone().finish(answered, evaluation));
                } else {
                    self.evaluated.push_back(answered.evaluated(evaluation));
                }
            }
            Waiter::Judgment { slot, criterion, judge } => {
                let (mut result, awaited) =
                    self.being_judged.remove(&slot).expect("a case waits for its judgments");
                result.judgments[criterion] =
                    (judge.judgment(&execution), Some(JudgeCall { id, from_cache }));
                self.await_judgments(result, awaited - 1);
            }
        }
    }

    fn await_judgments(&mut self, mut result: CaseResult, count: usize) {
        if count == 0 {
            for (judgment, _) in &mut result.judgments {
                if result.is_outage && judgment.status == JudgmentStatus::NoAnswer {
                    judgment.status = JudgmentStatus::Outage;
                }
            }
            self.finished.push(result);
        } else {
            self.being_judged.insert((result.position, result.replicate), (result, count));
        }
    }

    /// Commits finished work. A case is stored before its events are emitted.
    fn commit(&mut self, done: Vec<Done>) -> Result<()> {
        // A task sends its notices before it ends, so these include all the model calls of `done`.
        while let Ok(notice) = self.notices.try_recv() {
            self.receive_notice(notice);
        }
        if done.is_empty() && self.evaluated.is_empty() && self.unsaved.is_empty() {
            return Ok(());
        }
        let batch = self.store.batch()?;
        self.unsaved.drain(..).try_for_each(|notice| notice.save(&batch, Some(self.run)))?;
        let mut done = done.into_iter();
        while let Some(work) = done.next().or_else(|| self.evaluated.pop_front()) {
            match work {
                Done::Called { key, limits, mut execution } => {
                    let id = batch.add_execution(Some(self.run), key, limits, &execution)?;
                    execution.transcript.clear();
                    let sharers = self.awaiting_call.remove(&(key, limits)).unwrap_or_default();
                    let copies = std::iter::repeat_n(execution, sharers.len());
                    for (rank, (waiter, execution)) in sharers.into_iter().zip(copies).enumerate() {
                        self.deliver(waiter, id, execution, rank > 0);
                    }
                }
                Done::Evaluated(result, judge_requests) => {
                    let (slot, execution) = ((result.position, result.replicate), result.execution);
                    self.await_judgments(result, judge_requests.len());
                    for JudgeRequest { criterion, judge, mut call } in judge_requests {
                        if judge.reads_the_network() {
                            call = call.only_for(self.store.execution_digest(execution)?);
                        }
                        let reuse = Reuse {
                            runs: &Runs::all_if(self.sources.use_cache),
                            counted: judge.counted(),
                        };
                        self.request(call, reuse, Waiter::Judgment { slot, criterion, judge })?;
                    }
                }
                Done::Abandoned => {}
            }
        }
        batch.add_results(self.run, &self.finished)?;
        batch.commit()?;

        for result in self.finished.drain(..) {
            self.stored += 1;
            self.progress.finished(&result);
            if self.schedule.add(&result) {
                self.executor.stop.request(StopCause::Decided);
            }
        }
        Ok(())
    }
}
