//! What the host keeps about one execution while it is under way: its clock, its retries and its
//! model calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc;
use tracing::info;

use super::Meter;
use super::Tools;
use super::keys::ModelCallKey;
use crate::evidence::{
    Attempt, ChatMessage, Digest, Failure, FailureKind, Halt, Message, ModelCall, ModelReply,
    Retry, Run, TranscriptEntry,
};
use crate::platform::{CallClock, locked, milliseconds};
use crate::project::Retries;
use crate::store::{self, Batch, CallCache};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// The most bytes of requests that one execution stores, so that a guest cannot fill the disk.
const MOST_STORED_BYTES: usize = 64 << 20;

/// What all the executions of a run share.
pub struct RunContext {
    pub meter: Arc<Meter>,
    pub retries: Retries,
    /// The stored model calls to reuse. `None` if none may be reused.
    pub cache: Option<CallCache>,
    /// Whether a model call that is not cached ends the execution, in place of being made.
    pub is_offline: bool,
    /// The channel to the owner of the store. `None` if nothing is stored.
    pub notices: Option<mpsc::UnboundedSender<Notice>>,
}

/// Something that happened in the middle of an execution.
pub enum Notice {
    /// An attempt failed, and will be repeated after a wait.
    Retry { case_id: String, criterion: Option<usize>, attempt: u32, wait_ms: f64 },
    /// A model was called. The call is paid for, so it is stored even if its case never ends.
    Called(Arc<ModelCall>),
    /// The model call with this id must not be reused.
    Discarded(String),
    /// An episode has got the message with this index. `None` says that the episode has ended.
    Said { case_id: String, replicate: u32, message: Option<(usize, Box<ChatMessage>)> },
}

impl Notice {
    /// Stores what the notice says. `run` is the run in progress, if any.
    pub fn save(&self, batch: &Batch, run: Option<&Run>) -> anyhow::Result<()> {
        match self {
            Self::Called(call) => batch.add_model_call(run, call),
            Self::Discarded(id) => batch.discard_model_call(id),
            Self::Said { case_id, replicate, message } if let Some(run) = run => match message {
                Some((index, message)) => {
                    batch.add_message(run, case_id, *replicate, *index, message)
                }
                None => batch.remove_messages(run, case_id, *replicate),
            },
            Self::Retry { .. } | Self::Said { .. } => Ok(()),
        }
    }
}

/// The work of one execution: one input for a system or a judge.
pub struct Task {
    /// The text that the system is sent, or the question for the judge.
    pub input: String,
    pub replicate: u32,
    pub case_id: String,
    /// For a judge, the index of its criterion.
    pub criterion: Option<usize>,
}

/// The state of one execution, or of one part of an episode, over all its attempts.
pub struct CallContext {
    pub task: Task,
    run: Arc<RunContext>,
    clock: CallClock,
    attempt: Mutex<AttemptState>,
    /// The parts of an episode share this with the whole.
    state: Arc<Mutex<State>>,
    /// For a part of an episode, what stands for the input in the keys of its model calls.
    part_key: Option<String>,
    pub(super) tools: Option<Arc<dyn Tools>>,
}

#[derive(Default)]
struct State {
    /// The replies of this attempt that asked for tools, each with its endpoint.
    tool_replies: Vec<(Digest, ModelReply)>,
    retries: Vec<Retry>,
    transcript: Vec<TranscriptEntry>,
    stored_bytes: usize,
    /// How many calls at the start of the transcript must not be reused. If there are any, the
    /// cache is not used either.
    discarded: usize,
    has_failed_call: bool,
    /// Whether the callee has asked for nothing to be reused.
    is_uncacheable: bool,
}

#[derive(Default)]
struct AttemptState {
    /// The attempt's number, from 1.
    number: u32,
    /// How often each request has been made to each endpoint.
    occurrences: HashMap<(Digest, Digest), u32>,
    /// Why the latest model call failed, if it did.
    failure: Option<Failure>,
    /// Whether one of a guest's own requests met trouble that may pass.
    has_met_trouble: bool,
    /// Why the run must end, if a request of an app's own SDK found that it must.
    halt: Option<Halt>,
    /// Whether the callee has returned. Calls that it gave up on may still be under way.
    has_returned: bool,
}

impl AttemptState {
    /// Notes how a model call ended.
    fn set_failure(&mut self, failure: Option<Failure>) {
        if !self.failure.as_ref().is_some_and(is_final) {
            self.failure = failure;
        }
    }
}

impl CallContext {
    pub fn new(run: Arc<RunContext>, task: Task) -> Arc<Self> {
        Arc::new(Self {
            task,
            run,
            clock: CallClock::default(),
            attempt: Mutex::default(),
            state: Arc::default(),
            part_key: None,
            tools: None,
        })
    }

    /// Makes the context for one call within an episode, which is sent `input`. It has its own clock and
    /// attempts, and adds to this one's transcript. `name` tells it from the episode's other parts.
    pub fn part(&self, name: &str, input: String, tools: Option<Arc<dyn Tools>>) -> Arc<Self> {
        let Task { replicate, ref case_id, criterion, .. } = self.task;
        Arc::new(Self {
            task: Task { input, replicate, case_id: case_id.clone(), criterion },
            run: self.run.clone(),
            clock: CallClock::default(),
            attempt: AttemptState { number: self.attempt() - 1, ..AttemptState::default() }.into(),
            state: self.state.clone(),
            part_key: Some(format!("{} {name}", Digest::of_bytes(self.task.input.as_bytes()))),
            tools,
        })
    }

    /// Has the message with this index stored at once, or with `None`, has those messages removed.
    pub fn note_message(&self, message: Option<(usize, &ChatMessage)>) {
        let Task { case_id, replicate, .. } = &self.task;
        let message = message.map(|(index, message)| (index, message.clone().into()));
        self.notify(Notice::Said { case_id: case_id.clone(), replicate: *replicate, message });
    }

    pub fn clock(&self) -> &CallClock {
        &self.clock
    }

    pub fn meter(&self) -> &Meter {
        &self.run.meter
    }

    pub fn retries(&self) -> Retries {
        self.run.retries
    }

    pub fn longest_wait(&self) -> Duration {
        Duration::from_secs_f64(self.run.retries.max_wait_s)
    }

    /// The number of the attempt in progress, from 1.
    pub fn attempt(&self) -> u32 {
        locked(&self.attempt).number
    }

    pub fn begin_attempt(&self) {
        if self.part_key.is_none() {
            self.state().tool_replies.clear();
        }
        let mut attempt = locked(&self.attempt);
        *attempt = AttemptState { number: attempt.number + 1, ..AttemptState::default() };
    }

    /// Ends an attempt, once the model calls that it has left under way have ended too.
    pub async fn end_attempt<T>(&self, attempt: &mut Attempt<T>) -> Result<(), Halt> {
        locked(&self.attempt).has_returned = true;
        self.clock.model_calls_end().await;
        let (state, own) = (self.state(), locked(&self.attempt));
        attempt.is_reusable &=
            !state.has_failed_call && !state.is_uncacheable && !own.has_met_trouble;
        let overrules = |failure: &Failure| is_final(failure) || attempt.answer.is_ok();
        if let Some(failure) = own.failure.clone().filter(overrules) {
            (attempt.answer, attempt.retry_after) = (Err(failure), None);
        }
        own.halt.clone().map_or(Ok(()), Err)
    }

    pub(super) fn has_returned(&self) -> bool {
        locked(&self.attempt).has_returned
    }

    /// Keeps one reply from being reused by later executions.
    pub(super) fn discard(&self, call: &ModelCall) {
        self.notify(Notice::Discarded(call.id.clone()));
    }

    pub(super) fn retry_count(&self) -> usize {
        self.state().retries.len()
    }

    /// Ends the run once the attempt is over.
    pub(super) fn halt(&self, halt: Halt) {
        locked(&self.attempt).halt.get_or_insert(halt);
    }

    /// Whether the attempt will have no answer whatever it returns, so that no call is worth making.
    pub(super) fn is_lost(&self) -> bool {
        let AttemptState { halt, failure, .. } = &*locked(&self.attempt);
        halt.is_some() || failure.as_ref().is_some_and(is_final)
    }

    /// Ends an execution that has no answer. If it is a judge's, and no model call failed, the judge
    /// found no verdict in its replies and would find none next time.
    pub fn end_without_answer(&self) {
        if self.task.criterion.is_some() && locked(&self.attempt).failure.is_none() {
            self.discard_replies();
        }
    }

    /// Waits before the attempt after `failed_attempt`, and returns whether there is to be one. If
    /// not, it adds the reason to the failure's message. `asked` is the least time to wait.
    pub async fn wait_to_retry(
        &self,
        failed_attempt: u32,
        failure: &mut Failure,
        asked: Duration,
    ) -> bool {
        let Retries { attempts, max_wait_s } = self.run.retries;
        if failed_attempt >= attempts {
            failure.message += &format!(" (attempt {attempts} of {attempts})");
            return false;
        } else if asked > self.longest_wait() {
            failure.message += &format!(
                " (it asked for a wait of {} s, and `retries.max_wait_s` is {max_wait_s})",
                asked.as_secs_f64()
            );
            return false;
        }
        let wait = backoff(failed_attempt).min(self.longest_wait()).max(asked);
        let (Task { case_id, criterion, .. }, wait_ms) = (&self.task, milliseconds(wait));
        info!(
            case = case_id,
            attempt = failed_attempt,
            wait_ms,
            cause = failure.message,
            "retrying"
        );
        self.state().retries.push(Retry { message: failure.message.clone(), wait_ms });
        self.notify(Notice::Retry {
            case_id: case_id.clone(),
            criterion: *criterion,
            attempt: failed_attempt,
            wait_ms,
        });
        let _pause = self.clock.pause();
        tokio::time::sleep(wait).await;
        true
    }

    /// Keeps the attempt from being reused, since one of its requests met trouble that may pass.
    pub(super) fn note_trouble(&self) {
        locked(&self.attempt).has_met_trouble = true;
    }

    /// Keeps the execution from being reused, and from reusing any model call.
    pub fn avoid_the_cache(&self) {
        self.state().is_uncacheable = true;
    }

    /// Keeps the replies so far from being reused, in this execution or any other.
    pub fn discard_replies(&self) {
        let mut state = self.state();
        for entry in &state.transcript[state.discarded..] {
            self.notify(Notice::Discarded(entry.call.id.clone()));
        }
        state.discarded = state.transcript.len();
    }

    /// Takes the execution's retries and its transcript.
    pub fn take_records(&self) -> (Vec<Retry>, Vec<TranscriptEntry>) {
        let State { retries, transcript, .. } = std::mem::take(&mut *self.state());
        (retries, transcript)
    }

    /// The key of the next call with this endpoint and request.
    pub(super) fn next_key(&self, endpoint: Digest, request: Digest) -> Digest {
        let mut attempt = locked(&self.attempt);
        let count = attempt.occurrences.entry((endpoint, request)).or_default();
        let occurrence = std::mem::replace(count, *count + 1);
        let (input, replicate) =
            (self.part_key.as_ref().unwrap_or(&self.task.input), self.task.replicate);
        ModelCallKey { endpoint, request, input, replicate, occurrence }.digest()
    }

    /// Finds a call with this key that has a reply, in an earlier attempt or in the store. If there
    /// is none, the call must be made, and then given to [`record`](Self::record).
    pub(super) fn reuse(&self, key: Digest) -> Result<Option<Arc<ModelCall>>, Halt> {
        let mut state = self.state();
        let mut earlier = state.transcript[state.discarded..].iter().map(|entry| &entry.call);
        let mut found = earlier.find(|call| call.key == key && call.reply.is_ok()).cloned();
        let cache = self.run.cache.as_ref().filter(|_| !state.is_uncacheable);
        if let (None, 0, Some(cache)) = (&found, state.discarded, cache) {
            found = cache
                .find(key)
                .map_err(|error| Halt::Hopeless(store::explain(&error)))?
                .map(Arc::new);
            if let Some(call) = &found {
                self.run.meter.count_reuse();
                state.transcript.push(TranscriptEntry { call: call.clone(), from_cache: true });
            }
        }
        match &found {
            Some(_) => locked(&self.attempt).set_failure(None),
            None if self.run.is_offline => return Err(Halt::NotCached),
            None => {}
        }
        Ok(found)
    }

    /// Stores a call that has been made, whose request has `request_bytes`.
    pub(super) fn record(&self, mut call: ModelCall, request_bytes: usize) -> Arc<ModelCall> {
        let mut state = self.state();
        state.stored_bytes += request_bytes;
        if state.stored_bytes > MOST_STORED_BYTES {
            call.request = Value::Null;
        }
        state.has_failed_call |=
            call.reply.as_ref().is_err_and(|failure| !is_withheld_reply(failure));
        locked(&self.attempt).set_failure(call.reply.as_ref().err().cloned());

        let call = Arc::new(call);
        state.transcript.push(TranscriptEntry { call: call.clone(), from_cache: false });
        self.notify(Notice::Called(call.clone()));
        call
    }

    /// Makes the latest model call count as failed, although it has a reply.
    pub(super) fn reject_reply(&self, failure: Failure) {
        let mut state = self.state();
        (state.has_failed_call, locked(&self.attempt).failure) = (true, Some(failure));
    }

    /// Keeps a reply that asks for tools, for [`restore_raw_messages`](Self::restore_raw_messages).
    pub(super) fn keep_raw_message(&self, endpoint: Digest, reply: &ModelReply) {
        if !reply.tool_calls.is_empty() {
            self.state().tool_replies.push((endpoint, reply.clone()));
        }
    }

    /// Gives each assistant message that repeats one of this endpoint's replies its raw form. They
    /// are matched in order, since some servers give every tool call the same id.
    pub(super) fn restore_raw_messages(&self, endpoint: Digest, messages: &mut [Message]) {
        let state = self.state();
        let mut replies = &state.tool_replies[..];
        for message in messages.iter_mut().rev() {
            let Message::Assistant { tool_calls, raw, .. } = message else { continue };
            let is_source = |(source, reply): &(Digest, ModelReply)| {
                let ours = tool_calls.iter().map(|call| (&call.id, &call.name));
                *source == endpoint
                    && ours.eq(reply.tool_calls.iter().map(|call| (&call.id, &call.name)))
            };
            if let Some(index) = replies.iter().rposition(is_source) {
                (*raw, replies) = (Some(replies[index].1.raw.clone()), &replies[..index]);
            }
        }
    }

    fn notify(&self, notice: Notice) {
        // Nobody listens once the run is over.
        let _ = self.run.notices.as_ref().map(|notices| notices.send(notice));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

/// Whether a model call's failure decides the attempt, whatever the callee does next.
fn is_final(failure: &Failure) -> bool {
    failure.is_outage || is_withheld_reply(failure)
}

/// Whether a model call failed because its reply held a secret. That is a result, which neither a
/// further call nor a rerun may draw again.
fn is_withheld_reply(failure: &Failure) -> bool {
    failure.kind == FailureKind::Malformed && !failure.is_outage
}

/// A random wait up to a ceiling that doubles, so that calls which failed together retry apart.
fn backoff(failed_attempts: u32) -> Duration {
    let ceiling = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(failed_attempts - 1));
    ceiling.min(LONGEST_BACKOFF).mul_f64(fastrand::f64())
}
