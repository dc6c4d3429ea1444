#!/usr/bin/env python3
"""Time `gate` and `compare` on a million stored cases.

Exits 1 if a median misses its target. See docs/performance.md.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

import harness
from harness import TEST_GUEST, Scoreboard, measure, median

CASES = 1_000_000
RATE = "type: exact_match, field: found.word, expected_field: word"
MEAN = (
    "type: predictive_absolute_error, field: found.guess, expected_field: number, "
    "target_range: [0, 1]"
)
# The evaluator, its rule on one run, and the target for deciding that rule.
METRICS = {"rate": (RATE, "min: 0.3", 1.0), "mean": (MEAN, "max: 0.5", 10.0)}
COMPARISON_TARGET_S = 10.0


def write_cases(folder: Path) -> None:
    """They share one input, and so one call: the guest answers with its `config`."""
    chance = random.Random(1)
    references = ({"word": chance.choice("abc"), "number": chance.random()} for _ in range(CASES))
    cases = (
        {"id": number, "input": {"mode": "config"}, "expected": expected}
        for number, expected in enumerate(references)
    )
    harness.write_cases(folder, cases)


def store_two_runs(binary: Path, folder: Path, evaluator: str, rule: str) -> None:
    (folder / "release.yaml").write_text(
        f"rules:\n- {{id: own, metric: it, {rule}}}\n"
        "- {id: same, metric: it, kind: equivalence, margin: 0.1}"
    )
    for config in ("{word: a, guess: 0.4}", "{word: b, guess: 0.5}"):
        (folder / "oloproof.yaml").write_text(
            "project: benchmark\ndataset: cases.jsonl\n"
            f"system: {{name: constant, component: system.wasm, config: {config}}}\n"
            f"evaluators: [{{criterion: it, {evaluator}}}]"
        )
        measure([binary, "run"], folder, f"{CASES} observed")


def main() -> int:
    options = harness.argument_parser(__doc__).parse_args()
    binary, board = options.binary, Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(TEST_GUEST, folder)
        write_cases(folder)
        for name, (evaluator, rule, gate_target_s) in METRICS.items():
            store_two_runs(binary, folder, evaluator, rule)
            for command, proof, target_s in (
                (["gate", "latest"], "own: PASS", gate_target_s),
                (["compare", "latest", "latest~1"], f"{CASES} paired", COMPARISON_TARGET_S),
            ):
                costs = [measure([binary, *command], folder, proof) for _ in range(options.repeats)]
                cost = board.show(f"{command[0]}, a {name}", median(costs))
                board.require("seconds", cost.seconds, most=target_s)
    return int(board.any_missed)


if __name__ == "__main__":
    sys.exit(main())
