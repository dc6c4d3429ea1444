#!/usr/bin/env python3
"""Replays tau-bench's recorded conversations with the example `airline`, and compares every result.

Arguments: the binary, and the folder that holds `data`.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OLOPROOF, SHARED = (Path(argument).resolve() for argument in sys.argv[1:3])
PUBLISHED = {"reward": 0.420, "pass_2": 0.273, "pass_3": 0.220, "pass_4": 0.200}


def oloproof(folder, *arguments):
    return subprocess.run(
        [OLOPROOF, *arguments], cwd=folder, check=True, stdout=subprocess.PIPE
    ).stdout


with tempfile.TemporaryDirectory() as scratch:
    example = Path(__file__).parents[2] / "examples/airline"
    folder = shutil.copytree(example, Path(scratch, "airline"))
    (folder / "data").mkdir()
    for file in (SHARED / "data/tau-airline").glob("*.json"):
        shutil.copyfile(file, folder / "data" / file.name)
    subprocess.run([sys.executable, folder / "prepare.py"], check=True)

    idle = json.loads(oloproof(folder, "check", "--json"))["idle_agent"]
    assert (idle["passed"], idle["cases"], idle["errors"]) == (19, 50, []), idle
    started = time.monotonic()
    print(oloproof(folder, "run").decode(), f"Ran in {time.monotonic() - started:.1f} s")
    metrics = json.loads(oloproof(folder, "inspect", "latest", "--json"))["metrics"]
    found = {it["metric"]: round(it["estimate"], 3) for it in metrics if it["metric"] in PUBLISHED}
    assert found == PUBLISHED, found

    recordings = json.loads((folder / "data/gpt-4o-airline.json").read_text(encoding="utf-8"))
    recordings = {(it["task_id"], it["trial"]): it for it in recordings}
    results = rewards = 0
    for task in range(50):
        lines = oloproof(folder, "inspect", "latest", "--json", "--case", str(task)).splitlines()
        for record in map(json.loads, lines):
            recording = recordings.pop((task, record["replicate"]))
            artifacts = {it["kind"]: it["payload"] for it in record["execution"]["artifacts"]}
            ours, theirs = (
                [message["content"] for message in messages if message["role"] == "tool"]
                for messages in (artifacts["conversation/v1"]["messages"], recording["traj"])
            )
            assert ours == theirs, (task, [it for it in zip(ours, theirs) if it[0] != it[1]][:1])
            reward = all(judgment["status"] == "passed" for judgment in record["judgments"])
            assert reward == recording["reward"], record["judgments"]
            results, rewards = results + len(ours), rewards + reward
    assert (results, rewards, recordings) == (1164, 84, {})
    print(f"All {results} tool results and all 200 rewards ({rewards} pass) are as recorded")
