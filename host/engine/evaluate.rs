//! Evaluates an answer: runs the built-in checks, and prepares the calls to the judges.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Semaphore;

use super::executor::Call;
use crate::evaluators::{BuiltInCheck, Evaluator, Judge};
use crate::evidence::artifacts::Standard;
use crate::evidence::{
    Artifact, Case, Conversation, Execution, Judgment, JudgmentStatus, Speaker, whole_replies,
    with_reasoning,
};
use crate::platform::machine;

const LONGEST_CHECK: Duration = Duration::from_secs(10);

/// A judgment that needs a call.
pub struct JudgeRequest {
    pub criterion: usize,
    pub judge: Arc<dyn Judge>,
    pub call: Call,
}

/// The judgments of one answer, one for each criterion. A judgment that awaits a judge or a slow
/// check counts as missing until it is made.
#[derive(Default)]
pub struct Evaluation {
    pub judgments: Vec<Judgment>,
    pub judge_requests: Vec<JudgeRequest>,
    /// The slow checks still to run, each with the index of its criterion.
    slow_checks: Vec<(usize, Arc<dyn BuiltInCheck>)>,
}

impl Evaluation {
    /// Runs the quick checks, and queues the slow checks and the calls to judges.
    pub fn start(evaluators: &[Evaluator], case: &Case, execution: &Execution) -> Self {
        let mut evaluation = Self::default();
        for (criterion, judge) in evaluators.iter().enumerate() {
            evaluation.judgments.push(match judge {
                Evaluator::BuiltIn(check) => match (check.exclusion(case), &execution.answer) {
                    (Some(reason), _) => JudgmentStatus::Excluded.because(reason),
                    (None, Err(_)) => JudgmentStatus::NoAnswer.into(),
                    (None, Ok(_)) if check.may_be_slow() => {
                        evaluation.slow_checks.push((criterion, check.clone()));
                        JudgmentStatus::JudgeError.into()
                    }
                    (None, Ok(output)) if check.looks_for_leaks() => judge_all(
                        &**check,
                        case,
                        &all_said(&**check, output, execution),
                        &execution.artifacts,
                    ),
                    (None, Ok(output)) => check.judge(case, output, &execution.artifacts),
                },
                Evaluator::Called(judge) if let Some(reason) = judge.exclusion(case) => {
                    JudgmentStatus::Excluded.because(reason)
                }
                Evaluator::Called(judge) => match judge.question(case, execution) {
                    None => judge.unasked(execution),
                    Some(question) => {
                        let call = Call::to_judge(judge.clone(), question, case, criterion);
                        evaluation.judge_requests.push(JudgeRequest {
                            criterion,
                            judge: judge.clone(),
                            call,
                        });
                        JudgmentStatus::JudgeError.into()
                    }
                },
            });
        }
        evaluation
    }

    pub fn has_slow_checks(&self) -> bool {
        !self.slow_checks.is_empty()
    }

    pub async fn make_slow_checks(&mut self, case: &Case, execution: &Execution) {
        let Ok(output) = &execution.answer else { return };
        for (criterion, check) in self.slow_checks.drain(..) {
            let shown = if check.looks_for_leaks() {
                all_said(&*check, output, execution)
            } else {
                vec![output.clone()]
            };
            self.judgments[criterion] = in_time(check, case.clone(), shown).await;
        }
    }
}

/// All that could leak: the answer, and then each reply of a conversation, with any reasoning.
fn all_said(check: &dyn BuiltInCheck, output: &Value, execution: &Execution) -> Vec<Value> {
    let artifacts = &execution.artifacts;
    let messages = Conversation::among(artifacts).unwrap_or_default().messages;
    let replies = messages
        .iter()
        .filter(|message| message.role == Speaker::Assistant)
        .map(|reply| &reply.content);
    let said = [output].into_iter().chain(replies).map(|said| with_reasoning(said, artifacts));
    // An answer that was parsed, or that holds tool calls, has no place for its reasoning.
    let whole = whole_replies(artifacts).filter(|_| !check.reads_a_part());
    said.chain(whole).cloned().collect()
}

/// Judges the first of `shown`, unless another fails or cannot be judged. The others may lack the field.
fn judge_all(
    check: &dyn BuiltInCheck,
    case: &Case,
    shown: &[Value],
    artifacts: &[Artifact],
) -> Judgment {
    let judgments = shown.iter().map(|said| check.judge(case, said, artifacts)).enumerate();
    let worst = judgments.min_by_key(|(index, judgment)| match judgment.status {
        JudgmentStatus::Failed => 0,
        JudgmentStatus::JudgeError if *index == 0 || !judgment.lacks_field => 1,
        _ => 2,
    });
    worst.expect("there is an answer").1
}

/// Runs a check on a thread, with a time limit. A thread cannot be killed, so one that overruns is
/// left to finish in the background.
async fn in_time(check: Arc<dyn BuiltInCheck>, case: Case, shown: Vec<Value>) -> Judgment {
    static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(machine::cores()));
    let _core = CORES.acquire().await;
    let judging = tokio::task::spawn_blocking(move || judge_all(&*check, &case, &shown, &[]));
    match tokio::time::timeout(LONGEST_CHECK, judging).await {
        Ok(Ok(judgment)) => judgment,
        Ok(Err(_panic)) => {
            JudgmentStatus::JudgeError.because("the check cannot handle this answer")
        }
        Err(_) => JudgmentStatus::JudgeError
            .because(format!("the check took more than {} s", LONGEST_CHECK.as_secs())),
    }
}
