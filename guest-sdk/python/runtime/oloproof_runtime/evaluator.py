"""The export of the world `judge`."""

import json
import numbers
from typing import Any

from wit_world import exports
from wit_world.exports import evaluator as contract
from wit_world.imports.oloproof_eval_types import Artifact
from wit_world.imports.recorder import record_artifact

from oloproof import Case, Excluded, JudgmentOutcome, Scenario
from oloproof.evaluators import EvaluatorDeclaration

from . import project
from .calls import HostRecorder, guarded
from .event_loop import resolve
from .text import sendable


class Evaluator(exports.Evaluator):
    def applies(self, scenario: contract.Scenario) -> contract.Applicability:
        return guarded(lambda: _applies(Scenario(**_fields(scenario))))

    def evaluate(self, submission: contract.Submission) -> contract.Judgment:
        return guarded(lambda: _evaluate(submission))


def _fields(scenario: contract.Scenario) -> dict[str, Any]:
    return {name: json.loads(text or "null") for name, text in vars(scenario).items()}


def _applies(scenario: Scenario) -> contract.Applicability:
    declared = project.declaration(EvaluatorDeclaration)
    if declared and not declared.cacheable:
        record_artifact(Artifact("oloproof/uncacheable", "null"))
    if not declared or not declared.applies:
        return contract.Applicability_Applicable()
    with HostRecorder(config=scenario.config):
        answer = resolve(declared.applies(scenario))
    match answer:
        case True:
            return contract.Applicability_Applicable()
        case False:
            return contract.Applicability_Excluded("not_applicable")
        case Excluded(reason):
            return contract.Applicability_Excluded(sendable(str(reason)))
    raise TypeError(f"`applies` returned a {type(answer).__name__}, not a bool or Excluded")


def _evaluate(submission: contract.Submission) -> contract.Judgment:
    case = Case(
        **_fields(submission.scenario),
        output=json.loads(submission.output),
        recorded=[(item.kind, json.loads(item.payload)) for item in submission.artifacts],
    )
    with HostRecorder(config=case.config, attempt=submission.attempt) as recorder:
        outcome = resolve(project.function()(case))
    if not isinstance(outcome, JudgmentOutcome):
        return contract.Judgment(_verdict(outcome), None)
    if outcome.metadata:
        recorder.artifact("metadata", outcome.metadata)
    rationale = None if outcome.rationale is None else sendable(str(outcome.rationale))
    value = outcome.score if outcome.passed is None else outcome.passed
    return contract.Judgment(_verdict(value), rationale)


def _verdict(value: object) -> contract.Verdict:
    if isinstance(value, bool):
        return contract.Verdict_Passed(value)
    if isinstance(value, numbers.Real):
        return contract.Verdict_Score(float(value))
    found = type(value).__name__
    raise TypeError(f"the judge returned a {found}, not a bool, a number or a JudgmentOutcome")
