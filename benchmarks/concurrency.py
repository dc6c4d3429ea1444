#!/usr/bin/env python3
"""Time whole `oloproof run` commands on 120 cases that each sleep for 0.1 s.

Exits 1 if a median misses its target. See docs/performance.md.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CASES = 120
CONFIG = """\
project: benchmark
dataset: cases.jsonl
system: {name: sleeper, component: system.wasm}
evaluators: [{type: exact_match, criterion: exact_label, field: label}]
"""


@dataclass(frozen=True)
class Work:
    name: str
    concurrency: int
    target_s: float | None
    removed_first: tuple[str, ...]
    cache_hits: int = 0


WORK = [
    Work("concurrency 16, compiling first", 16, None, (".oloproof", "cache")),
    Work("concurrency 16", 16, 1.0, (".oloproof",)),
    Work("concurrency 1", 1, 12.0 * 1.05, (".oloproof",)),
    Work("cached", 16, 0.1, (), cache_hits=CASES),
]


def write_project(folder: Path) -> None:
    shutil.copy(CHECKOUT / "tests/guest/system.wasm", folder)
    with (folder / "cases.jsonl").open("w") as cases:
        for number in range(CASES):
            order = {"sleep_ms": 100, "label": number}
            print(json.dumps({"id": number, "input": order, "expected": number}), file=cases)
    (folder / "release.yaml").write_text("rules: [{id: floor, metric: exact_label, min: 0.9}]")


def seconds_for(work: Work, binary: Path, folder: Path) -> float:
    (folder / "oloproof.yaml").write_text(f"{CONFIG}concurrency: {{system: {work.concurrency}}}")
    for name in work.removed_first:
        shutil.rmtree(folder / name, ignore_errors=True)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "OLOPROOF_HOME": ""}
    started = time.perf_counter()
    report = subprocess.check_output([binary, "run"], cwd=folder, env=environment, text=True)
    elapsed = time.perf_counter() - started
    for proof in (f"{CASES} / {CASES} observed", f"execution {work.cache_hits} hit"):
        if proof not in report:
            sys.exit(f"{work.name} did other work than it should:\n{report}")
    return elapsed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=CHECKOUT / "target/release/oloproof")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    any_missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_project(folder)
        for work in WORK:
            binary = options.binary.resolve()
            times = [seconds_for(work, binary, folder) for _ in range(options.repeats)]
            median = statistics.median(times)
            line = f"{work.name:32} {median:7.3f} s  ({min(times):.3f} to {max(times):.3f})"
            if work.target_s is not None:
                missed = median >= work.target_s
                any_missed |= missed
                line += f"  target {work.target_s:.1f} s: {'MISSED' if missed else 'met'}"
            print(line, flush=True)
    return int(any_missed)


if __name__ == "__main__":
    sys.exit(main())
