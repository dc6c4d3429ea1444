//! The `python_tests` evaluator: runs an answer as Python in one sandbox, and its tests in another.
//!
//! The answer never sees the tests, and can give them only plain values, so it cannot pass by
//! changing the interpreter that judges it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Judge;
use super::config::{Definition, Kind, Load, Loaded, loaded_judge};
use super::fields::{FieldExtractor, Fields};
use crate::calls::{CallContext, Callee, Granted, Peer, Session, Task};
use crate::evidence::{
    Attempt, BadInput, Case, Digest, Execution, Failure, FailureKind, Judgment, JudgmentStatus,
    as_text, shortened,
};
use crate::files::{Keys, NamedPath};
use crate::project::{Code, Concurrency, GuestConfig, Limits, Section};
use crate::sandbox::{self, Egress, Instance, Request};
use crate::toolchain::{Loader, Program};

const SOURCE: &[u8] = include_bytes!("../../guest-sdk/python/evaluators/python_tests.py");
const LIMITS: Limits = Limits {
    timeout: Duration::from_secs(10),
    output_mb: 16,
    max_requests: u32::MAX,
    ..Limits::DEFAULT
};

pub const KIND: Kind = Kind {
    name: "python_tests",
    keys: || {
        Fields::answer_keys()
            .and(GuestConfig::keys().only(&["memory_mb"]))
            .and(Keys::of::<RawTests>())
    },
    read,
};

#[derive(Deserialize, JsonSchema)]
struct RawTests {
    /// For the answer over all its calls, and as much again for the tests. The default is 10.
    timeout_s: Option<f64>,
    #[schemars(skip)]
    memory_mb: Option<u32>,
}

struct Settings {
    fields: Fields,
    guest: GuestConfig,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let (RawTests { timeout_s, memory_mb }, fields) = (section.read()?, Fields::read(section)?);
    let timeout = section.document.seconds(
        &section.key.child("timeout_s"),
        timeout_s.unwrap_or(LIMITS.timeout.as_secs_f64()),
    )?;
    let memory_mb = memory_mb.unwrap_or(LIMITS.memory_mb);
    section.require(
        "memory_mb",
        (64..=4096).contains(&memory_mb),
        "a whole number from 64 to 4096",
    )?;
    let callable = NamedPath { written: KIND.name.into(), place: section.place() };
    let code = Code::Python { callable, python_path: Vec::new(), native: false };
    let guest = GuestConfig {
        limits: Limits { timeout, memory_mb, ..LIMITS },
        ..GuestConfig::ungranted(KIND.name.into(), code)
    };
    let identity = fields.identity_with(json!({"python_tests": guest.limits.digest()}));
    Ok(Definition::new(identity, Settings { fields, guest }).named("tests_pass"))
}

#[async_trait]
impl Load for Settings {
    async fn load(&self, loader: &mut Loader<'_>) -> Result<Loaded> {
        let concurrency = Concurrency { system: loader.concurrency.judge, ..loader.concurrency };
        let program = async || {
            anyhow::Ok(Arc::new(
                Program::of_python(self.guest.clone(), SOURCE, loader.setup)
                    .await?
                    .connected_to(loader.network, concurrency),
            ))
        };
        let extractor = FieldExtractor::new(&self.fields, &self.guest.code.named().place)?;
        Ok(loaded_judge(PythonTests {
            answers: program().await?,
            tests: program().await?,
            extractor,
        }))
    }
}

struct PythonTests {
    answers: Arc<Program>,
    tests: Arc<Program>,
    extractor: FieldExtractor,
}

/// What a case's `expected` holds.
#[derive(Serialize, Deserialize)]
struct Tests {
    test: String,
    entry_point: String,
    setup: Option<String>,
}

impl Tests {
    fn of(case: &Case) -> Option<Self> {
        Self::deserialize(case.expected.as_ref()?).ok()
    }
}

impl Judge for PythonTests {
    fn validate_case(&self, case: &Case) -> Option<String> {
        Tests::of(case).is_none().then(|| {
            "its `expected` must hold the texts `test` and `entry_point`, and may hold `setup`"
                .into()
        })
    }

    fn question(&self, case: &Case, execution: &Execution) -> Option<String> {
        let code = self.extractor.code(execution.answer.as_ref().ok()?).ok()?;
        Some(json!([code, Tests::of(case)?]).to_string())
    }

    fn unasked(&self, execution: &Execution) -> Judgment {
        match execution.answer.as_ref().map(|output| self.extractor.code(output)) {
            Ok(Err(error)) => error.into_judgment(JudgmentStatus::Failed.into()),
            _ => JudgmentStatus::NoAnswer.into(),
        }
    }
}

#[async_trait]
impl Callee for PythonTests {
    fn digest(&self) -> Digest {
        // The source is left out, so that editing a comment empties nobody's cache. Change the
        // version when a verdict can change.
        Digest::of_json(
            "python-tests/v1",
            &json!([crate::toolchain::python::behaviour_id(), self.tests.limits_digest]),
        )
    }

    async fn verify(&self) -> Result<()> {
        self.tests.verify().await.map(drop)
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        // Linking is not part of any call's time.
        self.answers.guest().await?;
        self.tests.guest().await?;
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &PythonTests {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let (code, tests): (String, Tests) = serde_json::from_str(&context.task.input)?;
        let answer = Arc::new(Answer { program: self.answers.clone(), state: Mutex::default() });
        let load = json!({"code": code, "entry_point": tests.entry_point});
        let loaded = answer
            .ask(load.to_string())
            .await?
            .and_then(|reply| serde_json::from_str::<Value>(&reply).ok());
        let mut outcome = None;
        if loaded == Some(json!({"returned": null})) {
            let egress = Granted::with_peer(answer.clone()).egress(Some(context));
            outcome = Some(
                self.tests
                    .guest()
                    .await?
                    .answer(&mut None, request(json!(tests).to_string()), egress)
                    .await?,
            );
        }
        let AnswerState { crash, mut log, calls, .. } =
            std::mem::take(&mut *answer.state.lock().await);
        let failed = |why: &str| Ok(json!(JudgmentStatus::Failed.because(shortened(why, 1000))));
        let error = |why: &str| Err(Failure::new(FailureKind::Failed, why));
        log.extend(outcome.as_ref().map(|attempt| attempt.log.as_str()));
        let judgment = match (crash, outcome.map(|attempt| attempt.answer)) {
            (Some(crash), _) => failed(&crash.message),
            (None, None) => failed(
                loaded
                    .as_ref()
                    .and_then(|it| it["broken"].as_str())
                    .unwrap_or("it cannot be loaded"),
            ),
            // What the answer returned can keep the tests busy, or fill their memory.
            (None, Some(Err(crash))) if calls > 1 => {
                failed(&format!("its tests did not finish: {}", crash.message))
            }
            (None, Some(Err(crash))) => {
                error(&format!("the tests did not reach the answer: {}", crash.message))
            }
            (None, Some(Ok(reply))) => match serde_json::from_str(&as_text(&reply)) {
                Ok(Verdict::Passed) => Ok(json!(Judgment::from(JudgmentStatus::Passed))),
                Ok(Verdict::Failed(why)) => failed(&why),
                Ok(Verdict::Error(why)) => error(&why),
                // A message that the answer chose may hold what JSON cannot, such as half a character.
                Err(_) => failed("its error cannot be shown"),
            },
        };
        Ok(Attempt { log, ..Attempt::of(judgment) })
    }
}

/// How the tests ended.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Passed,
    Failed(String),
    Error(String),
}

fn request(message: String) -> Request {
    Request { input: json!(message).to_string(), config: "{}".into(), replicate: 0, attempt: 1 }
}

/// The sandbox in which one answer runs.
struct Answer {
    program: Arc<Program>,
    state: Mutex<AnswerState>,
}

#[derive(Default)]
struct AnswerState {
    instance: Option<Instance>,
    calls: u64,
    time: Duration,
    log: String,
    /// Why the instance is gone. The tests cannot catch this.
    crash: Option<Failure>,
}

#[async_trait]
impl Peer for Answer {
    async fn ask(&self, message: String) -> Result<Option<String>> {
        const LONGEST_LOG: usize = 32 << 10;
        let (state, limits) = (&mut *self.state.lock().await, &self.program.settings.limits);
        let egress: Arc<dyn Egress> = Arc::new(Granted::default()).egress(None);
        let (guest, stopwatch) = (self.program.guest().await?, egress.clock().stopwatch());
        let attempt = tokio::select! {
            biased;
            attempt = guest.answer(&mut state.instance, request(message), egress.clone()) => attempt?,
            () = stopwatch.reaches(limits.timeout.saturating_sub(state.time)) => Attempt::of(Err(sandbox::timed_out(limits))),
        };
        (state.calls, state.time) = (state.calls + 1, state.time + stopwatch.elapsed());
        state.log.extend((state.log.len() < LONGEST_LOG).then_some(attempt.log));
        let reply = if state.time < limits.timeout {
            attempt.answer
        } else {
            Err(sandbox::timed_out(limits))
        };
        Ok(reply
            .map(|reply| as_text(&reply).into())
            .map_err(|crash| state.crash = Some(crash))
            .ok())
    }
}
