#!/usr/bin/env python3
"""Time `oloproof run` on 30 cases after each of several edits to a Python system.

Exits 1 if the median misses its target. See docs/performance.md.
"""

import sys
import tempfile
import uuid
from pathlib import Path

import harness
from harness import Scoreboard, measure, median

CASES = 30
TARGET_S = 0.5


def main() -> int:
    options = harness.argument_parser(__doc__).parse_args()
    board, costs = Scoreboard(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure([options.binary, "init"], folder)
        cases, app = folder / "cases.jsonl", folder / "app.py"
        cases.write_bytes(b"".join(cases.read_bytes().splitlines(keepends=True)[:CASES]))
        for _ in range(1 + options.repeats):
            app.write_text(f"{app.read_text()}EDIT = {uuid.uuid4().int}\n")
            proofs = f"execution 0 hit/{CASES} miss", f"{CASES} observed · 0 missing"
            costs.append(measure([options.binary, "run"], folder, *proofs))
    # The first run may have set up the runtime.
    board.require("seconds", board.show("an edit", median(costs[1:])).seconds, most=TARGET_S)
    return int(board.any_missed)


if __name__ == "__main__":
    sys.exit(main())
