#!/usr/bin/env python3
"""Time a ranking of many recorded systems, and measure the memory of many components.

Exits 1 if a median misses its target. See docs/performance.md.
"""

import random
import sys
import tempfile
from pathlib import Path

import harness
from harness import TEST_GUEST, Cost, Scoreboard, measure, median

SYSTEMS = [f"s{number}" for number in range(50)]


def write_project(folder: Path, evaluator: dict[str, str], **keys: object) -> None:
    evaluators = [{"type": "exact_match", "criterion": "right", **evaluator}]
    harness.write_project(folder, evaluators=evaluators, **keys)


def fresh_runs(command: list[str], folder: Path, repeats: int) -> Cost:
    costs = []
    for _ in range(repeats):
        harness.forget_results(folder)
        costs.append(measure(command, folder, "50 systems ranked"))
    return median(costs)


def main() -> int:
    options = harness.argument_parser(__doc__).parse_args()
    board, chance, run = Scoreboard(), random.Random(1), [options.binary, "run"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rates = {name: chance.uniform(0.4, 0.9) for name in SYSTEMS}
        answers = ({name: chance.random() < rates[name] for name in SYSTEMS} for _ in range(1700))
        cases = ({"id": n, "input": n, "expected": True, **row} for n, row in enumerate(answers))
        harness.write_cases(folder, cases)
        systems = [{"name": name, "recorded": {"output": name}} for name in SYSTEMS]
        write_project(folder, {}, systems=systems)
        cost = board.show(
            "50 recorded systems, 1,700 cases", fresh_runs(run, folder, options.repeats)
        )
        board.require("seconds", cost.seconds, most=5)

        answering = (
            {"id": n, "input": {"label": n}, "expected": {"label": n}} for n in range(1000)
        )
        harness.write_cases(folder, answering)
        write_project(folder, {"field": "label"})
        for name in SYSTEMS:
            # A custom section makes each file's code, and so its compilation, its own.
            section = bytes([0, len(name) + 1, len(name)]) + name.encode()
            (folder / f"{name}.wasm").write_bytes(TEST_GUEST.read_bytes() + section)
        command = [*run, "--component", *(f"{name}.wasm" for name in SYSTEMS)]
        measure(command, folder, "1000 observed")
        cost = board.show(
            "50 components, 1,000 cases", fresh_runs(command, folder, options.repeats)
        )
        board.require("megabytes", cost.megabytes, most=500)
    return board.any_missed


if __name__ == "__main__":
    sys.exit(main())
