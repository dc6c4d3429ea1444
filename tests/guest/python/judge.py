"""The test judge's orders, for the table of behaviours."""

import json
from pathlib import Path

from oloproof import Excluded, JudgmentOutcome, TransientError, current_case, evaluator


def misbehave(how):
    if how == "fail":
        raise ValueError("no verdict today")
    while how == "spin":
        pass


def applies(scenario):
    misbehave(scenario.metadata.get("before"))
    reason = scenario.metadata.get("excluded")
    return Excluded(reason) if reason else True


@evaluator(applies=applies)
def check(case):
    order = case.metadata
    print("judging")
    current_case().usage(input_tokens=7)
    misbehave(order.get("during"))
    if current_case().attempt <= order.get("fail_times", 0):
        raise TransientError("judge is busy", retryable=True)
    seen = {
        "label": case.input["label"],
        "config": case.config,
        "artifacts": case.recorded,
        "file": Path(order["read"]).read_text() if "read" in order else None,
    }
    if "score" in order:
        return JudgmentOutcome(score=order["score"], rationale=json.dumps(seen))
    is_right = case.expected["label"] == case.output["label"]
    return JudgmentOutcome(passed=is_right, rationale=json.dumps(seen))
