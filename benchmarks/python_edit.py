#!/usr/bin/env python3
"""Time `oloproof run` on 30 cases after each of several edits to a Python system.

Exits 1 if the median misses its target. See docs/performance.md.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

CASES = 30
TARGET_S = 0.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parent.parent / "target/release/oloproof"
    parser.add_argument("--binary", type=Path, default=default)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    binary = options.binary.resolve()
    times = []
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([binary, "init", scratch], check=True, stdout=subprocess.DEVNULL)
        cases, app = Path(scratch, "cases.jsonl"), Path(scratch, "app.py")
        cases.write_bytes(b"".join(cases.read_bytes().splitlines(keepends=True)[:CASES]))
        # The first run may set up the runtime, and is not counted.
        for _ in range(1 + options.repeats):
            app.write_text(f"{app.read_text()}EDIT = {uuid.uuid4().int}\n")
            started = time.perf_counter()
            report = subprocess.check_output([binary, "run"], cwd=scratch, text=True)
            times.append(time.perf_counter() - started)
            if f"execution 0 hit/{CASES} miss" not in report or "Error" in report:
                sys.exit(f"the run did other work than it should:\n{report}")
    del times[0]
    median = statistics.median(times)
    verdict = "met" if median < TARGET_S else "MISSED"
    print(f"{median:.3f} s  ({min(times):.3f} to {max(times):.3f})  target {TARGET_S} s: {verdict}")
    return int(median >= TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
