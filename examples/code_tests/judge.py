"""Runs the answer as Python, and then the task's unit tests on it."""

import traceback
from typing import Any

from oloproof import Case, JudgmentOutcome


def tests_pass(case: Case) -> JudgmentOutcome:
    namespace: dict[str, Any] = {"__name__": "answer"}
    tests = compile(case.expected["test"], "<tests>", "exec")
    entry_point = case.expected["entry_point"]
    try:
        exec(compile(case.output, "<answer>", "exec"), namespace)  # noqa: S102
        exec(tests, namespace)  # noqa: S102
        namespace["check"](namespace[entry_point])
    # Even `sys.exit(0)`. What cannot be caught is a crash, which `on_crash: fail` counts.
    except BaseException as error:  # noqa: BLE001
        traceback.print_exc(limit=-5)
        return JudgmentOutcome(passed=False, rationale=repr(error)[:500])
    return JudgmentOutcome(passed=True)
