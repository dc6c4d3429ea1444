#!/usr/bin/env python3
"""Time each screen of the viewer on a store of 300 runs, while another run is writing to it.

Exits 1 if a screen misses its target. See docs/performance.md.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import harness
from harness import TEST_GUEST, Scoreboard, measure


def write_project(folder: Path, cases: int, version: int) -> None:
    rows = (
        {
            "id": f"q{n}",
            "input": {"label": f"Where is the parcel with the number {n}?"},
            "expected": {"label": f"Where is the parcel with the number {n if n % 10 else 0}?"},
            "metadata": {"channel": n % 7},
        }
        for n in range(cases)
    )
    harness.write_cases(folder, rows)
    harness.write_project(
        folder,
        system={"name": f"s{version % 3}", "version": str(version), "component": "system.wasm"},
        evaluators=[{"type": "exact_match", "criterion": "right", "field": "label"}],
        slices=["metadata.channel"],
    )


def main() -> int:
    binary, board = (
        harness.argument_parser(__doc__, repeats=False).parse_args().binary,
        Scoreboard(),
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(TEST_GUEST, folder)
        (folder / "release.yaml").write_text("rules: [{id: floor, metric: right, min: 0.5}]")
        for version in range(300):
            write_project(folder, 100_000 if version == 299 else 300, version)
            measure([binary, "run"], folder, "ALLOW")
        listed = subprocess.check_output([binary, "runs", "--json", "--limit", "3"], cwd=folder)
        large, one, other = (json.loads(line)["run_id"] for line in listed.splitlines())
        screens = {
            "the runs": "",
            "a run of 100,000 cases": f"run?run={large}",
            "its failures": f"rows?run={large}&outcome=failed&from=5000",
            "a search in it": f"rows?run={large}&search=q4242",
            "one of its cases": f"case?run={large}&position=77777",
            "labelling it": f"label?run={large}&criterion=right&by=someone",
            "a comparison of 300 cases": f"run?run={one}&baseline={other}",
            "a ranking of those": f"ranking?run={one}&run={other}",
        }

        write_project(folder, 1_000_000, 300)
        quiet = subprocess.DEVNULL
        writer = subprocess.Popen([binary, "run"], cwd=folder, stdout=quiet, stderr=quiet)
        viewer = subprocess.Popen([binary, "view", "--no-open"], cwd=folder, stdout=subprocess.PIPE)
        try:
            assert viewer.stdout
            address, opener = (
                viewer.stdout.readline().decode().strip(),
                build_opener(ProxyHandler({})),
            )
            while b"running: " not in opener.open(address).read():
                time.sleep(0.5)
            for name, screen in screens.items():
                started = time.perf_counter()
                opener.open(address + screen).read()
                board.require(f"seconds for {name}", time.perf_counter() - started, most=0.3)
            assert writer.poll() is None, "the run ended too soon"
            status = Path(f"/proc/{viewer.pid}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
            board.require("megabytes", peak, most=200)
        finally:
            for child in (writer, viewer):
                child.kill()
                child.wait()
    return board.any_missed


if __name__ == "__main__":
    sys.exit(main())
