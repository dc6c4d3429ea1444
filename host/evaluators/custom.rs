//! The `custom` evaluator: a judge made of the user's code, which runs in the sandbox.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Judge;
use super::config::{Definition, Kind, Load, Loaded, loaded_judge, read_range};
use super::fields::brief;
use crate::calls::{CallContext, Callee, Session, Task};
use crate::evidence::{
    Attempt, BadInput, Case, Digest, Execution, FailureKind, Judgment, JudgmentStatus, OnError,
    final_answer, shortened,
};
use crate::files::Keys;
use crate::project::{GuestConfig, Needs, Role, Section};
use crate::sandbox::{Applicability, Artifact, Scenario, Submission, Verdict};
use crate::toolchain::{Lease, Loader, Program};

/// The length limit of an exclusion's reason, since reasons are grouped and shown in every summary.
const LONGEST_REASON: usize = 80;

pub const KIND: Kind = Kind {
    name: "custom",
    keys: || Keys::of::<RawCustom>().and(GuestConfig::keys().without(&["native"])),
    read,
};

#[derive(Deserialize, JsonSchema)]
struct RawCustom {
    #[serde(default)]
    value_type: ValueType,
    /// The lowest score and then the highest.
    score_range: Option<Vec<f64>>,
    /// What a case counts as when the judge crashes.
    #[serde(default)]
    on_crash: OnError,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ValueType {
    #[default]
    Binary,
    Score,
}

struct Settings {
    guest: GuestConfig,
    score_range: Option<[f64; 2]>,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let RawCustom { value_type, score_range, on_crash } = section.read()?;
    let name = section.optional("criterion")?.unwrap_or_default();
    let guest = GuestConfig {
        runs_answers: on_crash == OnError::Fail,
        ..GuestConfig::read(section, Role::Judge, name)?
    };
    let score_range = match (value_type, score_range) {
        (ValueType::Binary, None) => None,
        (ValueType::Binary, Some(_)) => {
            let problem = "only a score has a range";
            return Err(section.error("score_range", problem, "add `value_type: score`"));
        }
        (ValueType::Score, _) => Some(read_range(section, "score_range")?),
    };
    let identity = json!({"custom": {"crash_fails": guest.runs_answers}});
    Ok(Definition {
        score_range,
        needs_validation: !guest.targets().is_empty(),
        needs: Needs { guests: vec![guest.clone()], ..Needs::default() },
        ..Definition::new(identity, Settings { guest, score_range })
    })
}

#[async_trait]
impl Load for Settings {
    async fn load(&self, loader: &mut Loader<'_>) -> Result<Loaded> {
        Ok(loaded_judge(CustomJudge {
            program: loader.program(&self.guest).await?,
            score_range: self.score_range,
        }))
    }
}

struct CustomJudge {
    program: Arc<Program>,
    /// The lowest and highest score, or `None` for a judge that passes or fails.
    score_range: Option<[f64; 2]>,
}

/// The input of a call to the judge. Each value is the exact JSON text that the judge receives.
#[derive(Serialize, Deserialize)]
struct Question {
    input: String,
    expected: Option<String>,
    metadata: String,
    /// The system's answer. If there is none, the judge is asked only whether it applies.
    output: Option<String>,
    artifacts: Vec<(String, String)>,
}

#[async_trait]
impl Callee for CustomJudge {
    fn digest(&self) -> Digest {
        // If a crash counts as a failure, the limits can change a verdict, so they are in the
        // digest.
        let limits = self.crash_fails().then_some(self.program.limits_digest);
        Digest::of_json("custom-judge/v1", &json!([self.program.digest, self.score_range, limits]))
    }

    /// A judge with models does not reuse verdicts cached under its plain digest, which it may have
    /// given after it caught a provider's error.
    fn cache_digest(&self) -> Digest {
        self.program.with_settings(match self.program.settings.models.is_empty() {
            true => self.digest(),
            false => Digest::of_json("custom-judge-cache/v2", &json!(self.digest())),
        })
    }

    fn limits_digest(&self) -> Digest {
        self.program.limits_digest
    }

    fn calls_only_models(&self) -> bool {
        self.program.calls_only_models()
    }

    async fn verify(&self) -> Result<()> {
        let Some(declared) = self.program.verify().await? else { return Ok(()) };
        let value_type = if self.score_range.is_some() { "score" } else { "binary" };
        let range = declared.score_range.map(<[f64; 2]>::from);
        if declared.value_type.is_none_or(|declared| declared == value_type)
            && range.is_none_or(|range| Some(range) == self.score_range)
        {
            return Ok(());
        }
        let problem = "declares another `value_type` or `score_range` than the project does";
        let fix = match range {
            Some(range) => format!("write `value_type: score, score_range: {range:?}`"),
            None => "make the decorator and the evaluator agree".into(),
        };
        Err(self.program.settings.code.named().error(problem, fix).into())
    }

    async fn session(&self, task: &Task) -> Result<Box<dyn Session + '_>> {
        let lease = self.program.lease(task).await?;
        Ok(Box::new(Judging { lease, score_range: self.score_range, is_known_to_apply: false }))
    }
}

impl Judge for CustomJudge {
    fn question(&self, case: &Case, execution: &Execution) -> Option<String> {
        let output = execution.answer.as_ref().ok();
        let artifacts = output.map_or(&[][..], |_| &execution.artifacts);
        let question = json!(Question {
            input: case.input.to_string(),
            expected: case.expected.as_ref().map(ToString::to_string),
            metadata: json!(case.metadata).to_string(),
            output: output.map(|output| final_answer(output).to_string()),
            artifacts: (artifacts.iter())
                .map(|artifact| (artifact.kind.clone(), artifact.payload.to_string()))
                .collect(),
        });
        Some(question.to_string())
    }

    fn reads_the_network(&self) -> bool {
        !self.program.settings.network.is_empty()
    }

    fn crash_fails(&self) -> bool {
        self.program.settings.runs_answers
    }
}

struct Judging<'a> {
    lease: Lease<'a>,
    score_range: Option<[f64; 2]>,
    /// Whether `applies` has said yes. A retry must not ask again, because by then the instance has
    /// seen the answer.
    is_known_to_apply: bool,
}

#[async_trait]
impl Session for Judging<'_> {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let Question { input, expected, metadata, output, artifacts } =
            serde_json::from_str(&context.task.input)?;
        let Lease { program, guest, instance, .. } = &mut self.lease;
        if guest.is_command {
            let Some(output) = output else {
                return Ok(Attempt::of(Ok(json!(Judgment::from(JudgmentStatus::NoAnswer)))));
            };
            let artifacts = artifacts.iter().map(|(kind, payload)| {
                format!(r#"{{"kind":{},"payload":{payload}}}"#, json!(kind))
            });
            let (artifacts, expected) =
                (Vec::from_iter(artifacts).join(","), expected.unwrap_or("null".into()));
            let case = format!(
                r#"{{"input":{input},"expected":{expected},"metadata":{metadata},"output":{output},"artifacts":[{artifacts}]}}"#
            );
            let attempt =
                guest.run_command(&case, &program.config, program.egress(context)).await?;
            return Ok(attempt.and_then(|printed| printed_judgment(&printed, self.score_range)));
        }
        let scenario = Scenario { input, expected, metadata, config: program.config.clone() };

        let (mut usage, mut log) = (Vec::new(), String::new());
        if !self.is_known_to_apply {
            let asked = guest.applies(instance, scenario.clone(), program.egress(context)).await?;
            if output.is_none() || !matches!(asked.answer, Ok(Applicability::Applicable)) {
                return Ok(without_verdict(asked));
            }
            (usage, log) = (asked.usage, asked.log);
            self.is_known_to_apply = true;
        }
        let submission = Submission {
            scenario,
            output: output.unwrap_or_default(),
            artifacts: artifacts
                .into_iter()
                .map(|(kind, payload)| Artifact { kind, payload })
                .collect(),
            attempt: context.attempt(),
        };
        let mut attempt = guest
            .evaluate(instance, submission, program.egress(context))
            .await?
            .and_then(|reply| {
                let (status, score) = read_verdict(reply.verdict, self.score_range)?;
                Ok(json!(Judgment { score, detail: reply.rationale, ..status.into() }))
            });
        attempt.usage.splice(..0, usage);
        attempt.log = log + &attempt.log;

        Ok(attempt)
    }
}

/// Converts the result of `applies` into the result of a call that never reaches `evaluate`.
fn without_verdict(mut asked: Attempt<Applicability>) -> Attempt {
    // The judge had not seen the answer, so this crash must not count against the answer.
    if let Some(crash) = asked.answer.as_mut().err().filter(|failure| failure.kind.is_crash()) {
        crash.kind = FailureKind::Failed;
        crash.message += " before it saw the answer";
    }
    asked.and_then(|applicability| {
        Ok(json!(match applicability {
            Applicability::Applicable => JudgmentStatus::NoAnswer.into(),
            Applicability::Excluded(reason) => {
                JudgmentStatus::Excluded.because(shortened(&reason, LONGEST_REASON))
            }
        }))
    })
}

/// Reads what a judge with a plain `main` printed.
fn printed_judgment(printed: &Value, range: Option<[f64; 2]>) -> Result<Value, String> {
    let keys = if range.is_some() { ["score", "passed"] } else { ["passed", "score"] };
    let value =
        keys.iter().find_map(|key| printed.get(key).filter(|it| !it.is_null())).unwrap_or(printed);
    let verdict = value.as_bool().map(Verdict::Passed).or(value.as_f64().map(Verdict::Score));
    let verdict = verdict.ok_or_else(|| {
        let wanted = "`true`, `false`, a number, or an object with `passed` or `score`";
        format!("it printed {}, and not {wanted}", brief(printed))
    })?;
    let (status, score) = read_verdict(verdict, range)?;
    Ok(json!(Judgment {
        score,
        detail: printed["rationale"].as_str().map(Into::into),
        ..status.into()
    }))
}

fn read_verdict(
    verdict: Verdict,
    range: Option<[f64; 2]>,
) -> Result<(JudgmentStatus, Option<f64>), String> {
    match (verdict, range) {
        (Verdict::Passed(true), None) => Ok((JudgmentStatus::Passed, None)),
        (Verdict::Passed(false), None) => Ok((JudgmentStatus::Failed, None)),
        (Verdict::Passed(_), Some(_)) => {
            Err("it gave pass or fail, and its `value_type` is `score`".into())
        }
        (Verdict::Score(_), None) => {
            Err("it gave a score; add `value_type: score` and `score_range` to its evaluator"
                .into())
        }
        (Verdict::Score(score), Some([lowest, highest])) if (lowest..=highest).contains(&score) => {
            Ok((JudgmentStatus::Scored, Some(score)))
        }
        (Verdict::Score(score), Some(range)) => {
            Err(format!("its score {score:?} is outside `score_range` {range:?}"))
        }
    }
}
