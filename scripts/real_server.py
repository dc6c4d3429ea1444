#!/usr/bin/env python3
"""Run `examples/prompt_rubric` with a real model, as the system and as the judge.

It starts `transformers serve` on a loopback port. Install that first, with
`pip install "transformers[serving]" torch`. So small a model gives many unreadable verdicts, and
the script exits 1 unless each of those shows as missing.
"""

import argparse
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONGEST_START_S = 300


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + LONGEST_START_S
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.5)
    sys.exit("the server did not start")


def write_project(binary: Path, folder: Path, port: int) -> None:
    command = [str(binary), "init", str(folder), "--example", "prompt_rubric"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    local = (
        f"provider: openai_compatible, base_url: 'http://127.0.0.1:{port}/v1', model: {MODEL}, "
        "temperature: 0, timeout_s: 300"
    )
    config = folder / "oloproof.yaml"
    text = re.sub(r"provider: openai, model: [^,]+", local, config.read_text())
    config.write_text(text + "concurrency: {system: 1, judge: 1}\n")


def is_accounted_for(case: dict[str, Any]) -> bool:
    """A verdict must stand in the judge's last reply, and anything else must be missing."""
    judgment = case["judgments"][0]
    word = {"passed": "true", "failed": "false"}.get(judgment["status"])
    if word is None:
        return judgment["status"] == "judge_error" and "its reply" in judgment["detail"]
    return re.search(rf'"pass"\s*:\s*{word}', judgment["call"]["log"]) is not None


def exercise(binary: Path, folder: Path) -> int:
    subprocess.run([binary, "run", "--trust"], cwd=folder, check=False)
    ids = [json.loads(line)["id"] for line in (folder / "cases.jsonl").read_text().splitlines()]
    inspect = [str(binary), "inspect", "latest", "--json", "--case"]
    cases = [json.loads(subprocess.check_output([*inspect, str(id)], cwd=folder)) for id in ids]
    print(f"First answer: {cases[0]['execution']['output']!r}")
    print(f"The judge on it: {cases[0]['judgments'][0]['call']['log']!r}")
    wrong = [case["scenario_id"] for case in cases if not is_accounted_for(case)]
    print(f"Not accounted for: {wrong}" if wrong else f"All {len(cases)} cases are accounted for.")
    return int(bool(wrong))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parent.parent / "target/release/oloproof"
    parser.add_argument("--binary", type=Path, default=default)
    parser.add_argument("--transformers", default="transformers", help="the program to serve with")
    options = parser.parse_args()
    port = free_port()
    command = [options.transformers, "serve", "--host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, stdout=sys.stderr) as server,
    ):
        try:
            wait_for(server, port)
            write_project(options.binary.resolve(), Path(scratch), port)
            return exercise(options.binary.resolve(), Path(scratch))
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
