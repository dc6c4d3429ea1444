use serde::de::DeserializeOwned;

use super::{Reply, begin, read};
use crate::register::{Applies, Evaluate};
use crate::{Applicability, Artifact, Case, Result, Scenario, Verdict};

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "judge",
        pub_export_macro: true,
        with: {
            "oloproof:eval/types@0.1.0": crate::export::system::bindings::oloproof::eval::types,
            "oloproof:eval/recorder@0.1.0": crate::export::system::bindings::oloproof::eval::recorder,
            "oloproof:eval/models@0.1.0": crate::export::system::bindings::oloproof::eval::models,
        },
    });
}

pub use bindings::exports::oloproof::eval::evaluator::{self as contract, Guest};

pub fn applies<I: DeserializeOwned, E: DeserializeOwned>(
    scenario: contract::Scenario,
    applies: Applies<I, E>,
) -> Reply<contract::Applicability> {
    let call = begin(scenario.config.clone());
    Ok(match applies(parsed(&scenario)?, &call)? {
        Applicability::Applicable => contract::Applicability::Applicable,
        Applicability::Excluded(reason) => contract::Applicability::Excluded(reason),
    })
}

pub fn evaluate<I: DeserializeOwned, E: DeserializeOwned, O: DeserializeOwned>(
    submission: contract::Submission,
    evaluate: Evaluate<I, E, O>,
) -> Reply<contract::Judgment> {
    let call = begin(submission.scenario.config.clone()).with_attempt(submission.attempt);
    let artifacts = submission.artifacts.into_iter().map(|artifact| {
        Ok(Artifact { payload: read(&artifact.payload, "an artifact")?, kind: artifact.kind })
    });
    let case = Case {
        scenario: parsed(&submission.scenario)?,
        output: read(&submission.output, "the answer")?,
        artifacts: artifacts.collect::<Result<_>>()?,
    };
    let judgment = evaluate(case, &call)?;
    let verdict = match judgment.verdict {
        Verdict::Passed(passed) => contract::Verdict::Passed(passed),
        Verdict::Score(score) => contract::Verdict::Score(score),
    };
    Ok(contract::Judgment { verdict, rationale: judgment.rationale })
}

fn parsed<I: DeserializeOwned, E: DeserializeOwned>(
    scenario: &contract::Scenario,
) -> Result<Scenario<I, E>> {
    let expected = scenario.expected.as_deref().map(|text| read(text, "the case's `expected`"));
    Ok(Scenario {
        input: read(&scenario.input, "the case's input")?,
        expected: expected.transpose()?,
        metadata: read(&scenario.metadata, "the case's metadata")?,
    })
}
