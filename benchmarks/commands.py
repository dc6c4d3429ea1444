#!/usr/bin/env python3
"""Time each kind of system and each command, at a usual size and at ten times that.

Exits 1 if a time grows much faster than its work, or a path misses its target.
See docs/performance.md.
"""

import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import harness
from harness import CHECKOUT, TEST_GUEST, Cost, Scoreboard, measure
from provider import serving

USUAL = 1000
SOURCES = {
    "app.py": "def answer(case):\n    return case\n",
    "script.js": "export const answer = (input) => input;\n",
    "release.yaml": "rules: [{id: floor, metric: right, min: 0.5}]",
}
COMMANDS = [
    "run",
    "run --estimate",
    "check",
    "gate latest",
    "plan latest",
    "inspect latest",
    "inspect latest --failures",
    "compare latest latest~1",
    "rank latest latest~1",
    "runs",
    "report latest --html report.html",
    "report latest --html report.html --include-content",
    "export latest",
    "export latest --csv results.csv",
    "labels export latest --criterion right",
    "clean --keep 1 --yes",
]


def systems(origin: str) -> dict[str, dict[str, object]]:
    return {
        "Python": {"callable": "app:answer"},
        "native Python": {"callable": "app:answer", "native": True},
        "JavaScript": {"callable": "script.js:answer"},
        "a command": {"command": ["cat"]},
        "a service": {"http": {"url": origin}},
        "a prompt": {"model": "m", "prompt": "{{input.n}}"},
        "recorded answers": {"recorded": {"output": "input"}},
        "Rust": {"component": "system.wasm"},
    }


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(TEST_GUEST, folder)
        shutil.copy(CHECKOUT / "tests/counter/counter.wasm", folder)
        for name, text in SOURCES.items():
            (folder / name).write_text(text)
        yield folder


def configure(folder: Path, system: dict[str, object], **settings: object) -> None:
    check = {"type": "exact_match", "criterion": "right"}
    check["expected_field" if "prompt" in system else "field"] = "label"
    keys = {"system": {"name": "system"} | system, "evaluators": [check]}
    harness.write_project(folder, concurrency={"system": 16}, **(keys | settings))


def write_labelled(folder: Path, count: int) -> None:
    rows = (
        {"id": n, "input": {"n": n, "label": "yes"}, "expected": {"label": "yes" if n % 9 else ""}}
        for n in range(count)
    )
    harness.write_cases(folder, rows)


def time_everything(binary: Path, origin: str, count: int) -> dict[str, Cost]:
    costs = {}
    with scratch_folder() as folder:

        def time_a_run(name: str) -> None:
            # Compiling happens once for each user, so it is left out.
            measure([binary, "check"], folder)
            harness.forget_results(folder)
            costs[f"run, {name}"] = measure([binary, "run"], folder, "ALLOW", f"/{count} miss")

        turns = ['add {"amount": 2}'] * 3
        episode = {"turns": turns, "expected": {"state": {"count": 6}}}
        harness.write_cases(folder, (episode | {"id": n, "input": n} for n in range(count)))
        agent: dict[str, object] = {"component": "counter.wasm"}
        checks = [{"type": "state_match", "criterion": "right"}]
        configure(folder, agent, environment=agent, conversation={}, evaluators=checks)
        time_a_run("an agent of three turns")

        write_labelled(folder, count)
        model = {"provider": "openai_compatible", "base_url": f"{origin}/v1", "model": "m"}
        for name, system in systems(origin).items():
            configure(folder, system, models={"m": model})
            time_a_run(name)
        configure(folder, {"component": "system.wasm", "name": "other"})
        measure([binary, "run"], folder, "ALLOW")
        for command in COMMANDS:
            if command.startswith("compare"):
                (folder / "release.yaml").unlink()
            costs[command] = measure([binary, *command.split()], folder)
    return costs


def time_known_slow_paths(binary: Path, board: Scoreboard) -> None:
    recorded: dict[str, object] = {"recorded": {"output": "output"}}
    with scratch_folder() as folder:
        rows = (
            {
                "id": n,
                "input": n,
                "output": {"label": random.random()},
                "expected": {"label": 0},
                "metadata": {"k": n % 100},
            }
            for n in range(99_000)
        )
        harness.write_cases(folder, rows)
        error = {"type": "predictive_absolute_error", "criterion": "error", "target_range": [0, 1]}
        configure(folder, recorded, evaluators=[error], slices=["metadata.k"])
        (folder / "release.yaml").write_text("rules: [{id: ceiling, metric: error, max: 0.6}]")
        measure([binary, "run"], folder, "ALLOW")
        cost = measure([binary, "gate", "latest"], folder, "ALLOW")
        board.require("seconds for a mean with 100 slices of 990 cases", cost.seconds, most=1.5)

    with scratch_folder() as folder:
        output = {"label": "yes", "steps": [{"tool": "search", "rank": n} for n in range(50)]}
        row = {"output": output, "expected": {"label": "yes"}}
        harness.write_cases(folder, (row | {"id": n, "input": n} for n in range(20_000)))
        configure(folder, recorded)
        cost = measure([binary, "run"], folder, "ALLOW")
        board.require("megabytes for 20,000 recorded answers of 1.6 KB", cost.megabytes, most=100)
        report = [str(binary), "report", "latest", "--html", "report.html"]
        board.require("seconds for their report", measure(report, folder).seconds, most=0.5)

        harness.write_cases(folder, (row | {"id": n, "input": n} for n in range(200_000)))
        cost = measure([binary, "run"], folder, "ALLOW")
        board.require("megabytes for ten times as many", cost.megabytes, most=100)

        write_labelled(folder, USUAL)
        for version in range(31):
            configure(folder, {"component": "system.wasm", "version": str(version)})
            measure([binary, "run"], folder, "ALLOW")
        board.require(
            "seconds for a report with 30 earlier runs", measure(report, folder).seconds, most=0.3
        )


def main() -> int:
    binary, board = (
        harness.argument_parser(__doc__, repeats=False).parse_args().binary,
        Scoreboard(),
    )
    with serving() as origin:
        usual, large = (time_everything(binary, origin, count) for count in (USUAL, 10 * USUAL))
    for name in usual:
        print(f"{name:52} {usual[name]} {large[name]}")
    growth = max(large[name].seconds / usual[name].seconds for name in usual)
    board.require("the most that a time grew", growth, most=15)
    spent_s = large["run, JavaScript"].processor_s - usual["run, JavaScript"].processor_s
    board.require("ms of processor time for a JavaScript case", spent_s / 9e-3 / USUAL, most=0.4)
    time_known_slow_paths(binary, board)
    return board.any_missed


if __name__ == "__main__":
    sys.exit(main())
