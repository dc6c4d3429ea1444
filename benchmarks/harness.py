"""Timing whole commands, for the benchmarks beside this file. See docs/performance.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
TEST_GUEST = CHECKOUT / "tests/guest/system.wasm"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    processor_s: float

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.megabytes:5.0f} MB"


def argument_parser(description: str | None, *, repeats: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=os.path.abspath, default=CHECKOUT / "target/dist/oloproof")
    if repeats:
        parser.add_argument("--repeats", type=int, default=3)
    return parser


def write_cases(folder: Path, cases: Iterable[object]) -> None:
    with (folder / "cases.jsonl").open("w") as file:
        file.writelines(json.dumps(case) + "\n" for case in cases)


def write_project(folder: Path, **keys: object) -> None:
    project = {"project": "benchmark", "dataset": "cases.jsonl", **keys}
    (folder / "oloproof.yaml").write_text(json.dumps(project))


def measure(command: Sequence[str | Path], folder: Path, *proofs: str) -> Cost:
    """Exits unless the command succeeds and prints each of `proofs`."""
    environment = os.environ | {"OLOPROOF_TRUST": "1", "COLUMNS": "200"}
    environment.pop("OLOPROOF_HOME", None)
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        printed = output.read()
    if child.returncode != 0 or not all(proof in printed for proof in proofs):
        sys.exit(f"{command} did other work than it should:\n{printed}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)


def median(costs: Sequence[Cost]) -> Cost:
    """With the most memory that any took."""
    seconds = statistics.median(cost.seconds for cost in costs)
    processor_s = statistics.median(cost.processor_s for cost in costs)
    return Cost(seconds, max(cost.megabytes for cost in costs), processor_s)


def forget_results(folder: Path) -> None:
    shutil.rmtree(folder / ".oloproof", ignore_errors=True)


class Scoreboard:
    def __init__(self) -> None:
        self.any_missed = False

    def show(self, name: str, cost: Cost) -> Cost:
        print(f"{name:52} {cost}", flush=True)
        return cost

    def require(
        self, what: str, value: float, *, least: float = 0, most: float = float("inf")
    ) -> None:
        is_met = least <= value <= most
        self.any_missed |= not is_met
        target = f"at least {least:g}" if least else f"at most {most:g}"
        print(f"    {what}: {value:.3f}, {target}: {'met' if is_met else 'MISSED'}", flush=True)
