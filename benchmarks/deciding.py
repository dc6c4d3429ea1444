#!/usr/bin/env python3
"""Time `gate` and `compare` on a million stored cases.

Exits 1 if a median misses its target. See docs/performance.md.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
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
    with (folder / "cases.jsonl").open("w") as cases:
        for number in range(CASES):
            expected = {"word": chance.choice("abc"), "number": chance.random()}
            case = {"id": number, "input": {"mode": "config"}, "expected": expected}
            print(json.dumps(case), file=cases)


def seconds_for(command: list[str], folder: Path, proof: str) -> float:
    environment = os.environ | {"OLOPROOF_HOME": ""}
    started = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=environment, text=True, capture_output=True, check=False
    )
    elapsed = time.perf_counter() - started
    if done.returncode != 0 or proof not in done.stdout:
        sys.exit(f"{command} did other work than it should:\n{done.stdout}{done.stderr}")
    return elapsed


def store_two_runs(binary: str, folder: Path, evaluator: str, rule: str) -> None:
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
        seconds_for([binary, "run"], folder, f"{CASES} observed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=CHECKOUT / "target/release/oloproof")
    binary = str(parser.parse_args().binary.resolve())
    any_missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(CHECKOUT / "tests/guest/system.wasm", folder)
        write_cases(folder)
        for name, (evaluator, rule, gate_target_s) in METRICS.items():
            store_two_runs(binary, folder, evaluator, rule)
            for command, proof, target_s in (
                (["gate", "latest"], "own: PASS", gate_target_s),
                (["compare", "latest", "latest~1"], f"{CASES} paired", COMPARISON_TARGET_S),
            ):
                times = [seconds_for([binary, *command], folder, proof) for _ in range(3)]
                median = statistics.median(times)
                any_missed |= median >= target_s
                outcome = f"target {target_s:.0f} s: {'MISSED' if median >= target_s else 'met'}"
                print(f"{command[0]:8}{name} {median:7.2f} s  {outcome}", flush=True)
    return int(any_missed)


if __name__ == "__main__":
    sys.exit(main())
