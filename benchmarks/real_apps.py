#!/usr/bin/env python3
"""Time apps that use installed packages: the cost of a case, an edit, and the memory of sixteen.

It installs the packages from PyPI and npm. Exits 1 if a target is missed. See docs/performance.md.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import harness
from harness import Cost, Scoreboard, measure, median
from provider import Provider, serving

ASK = 'client.chat.completions.create({model: "m", messages: [{role: "user", content: String(input)}]})'
TYPESCRIPT = f"""import OpenAI from "openai";
const client = new OpenAI();
export const answer = async (input: number) => (await {ASK}).choices[0].message.content;
"""
OPENAI = """from openai import OpenAI
client = OpenAI()
def answer(case):
    messages = [{"role": "user", "content": str(case)}]
    return client.chat.completions.create(model="m", messages=messages).choices[0].message.content
"""
JINJA = "import jinja2\ndef answer(case):\n    return 'yes'\n"
JSON = "import json\nrows = json.load(open('rows.json'))\ndef answer(case):\n    return rows[case]['a']\n"
# Each app, with the most milliseconds of processor time that a case may take.
PER_CASE = {
    "an openai call": ("app.py", OPENAI, 10),
    "an openai call in TypeScript": ("bot.ts", TYPESCRIPT, 10),
    "jinja2": ("app.py", JINJA, 3),
    "5 MB of JSON": ("app.py", JSON, 3),
}


class Bench:
    def __init__(self, binary: Path, folder: Path, origin: str) -> None:
        self.binary, self.folder, self.origin = binary, folder, origin

    def run(self, file: str, source: str, cases: int) -> Cost:
        """Runs these cases after an edit, with an empty store."""
        is_python = file.endswith(".py")
        (self.folder / file).write_text(
            f"{source}{'#' if is_python else 'void'} '{uuid.uuid4()}'\n"
        )
        (self.folder / "oloproof.yaml").write_text(
            "project: benchmark\ndataset: cases.jsonl\nconcurrency: {system: 16}\n"
            "evaluators: [{type: exact_match, criterion: same}]\n"
            f"system:\n  name: app\n  callable: {'app' if is_python else file}:answer\n"
            f"  files: {['rows.json'] if 'rows.json' in source else []}\n"
            f"  providers: [{{provider: openai_compatible, base_url: '{self.origin}'}}]"
        )
        harness.write_cases(
            self.folder, ({"id": n, "input": n, "expected": "yes"} for n in range(cases))
        )
        harness.forget_results(self.folder)
        return measure([self.binary, "run"], self.folder, f"{cases} / {cases} observed")

    def peak_megabytes(self) -> float:
        """The proportional size, which counts a page that instances share only once."""
        harness.forget_results(self.folder)
        command = [str(self.binary), "run", "--trust"]
        child, peak = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL), 0
        while child.poll() is None:
            lines = Path(f"/proc/{child.pid}/smaps").read_text().splitlines()
            peak = max(peak, sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")))
            time.sleep(0.05)
        assert child.returncode == 0
        return peak * 1024 / 1e6


def main() -> int:
    options, board = harness.argument_parser(__doc__).parse_args(), Scoreboard()
    os.environ.pop("VIRTUAL_ENV", None)
    with serving() as origin, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.binary, Path(scratch), origin)
        install = "python3 -m venv .venv && .venv/bin/pip install -q openai jinja2 && npm install -s openai"
        subprocess.run(install, shell=True, cwd=scratch, check=True)
        rows = [{"id": number, "a": "yes", "text": f"{number:x>60}"} for number in range(50_000)]
        (bench.folder / "rows.json").write_text(json.dumps(rows))
        for name, (file, source, most_ms) in PER_CASE.items():
            # The first run sets up, and the difference of the others leaves out starting.
            _, few, many = (bench.run(file, source, cases).processor_s for cases in (1, 200, 2200))
            print(name)
            board.require("ms of processor time a case", (many - few) / 2, most=most_ms)
        for name, file, source in (
            ("TypeScript", "bot.ts", TYPESCRIPT),
            ("Python", "app.py", OPENAI),
        ):
            costs = [bench.run(file, source, 30) for _ in range(1 + options.repeats)]
            board.require(
                "seconds", board.show(f"an edit, {name}", median(costs[1:])).seconds, most=3
            )
        Provider.delay_s = 1
        board.require("MB for sixteen at once", bench.peak_megabytes(), most=1000)
    return int(board.any_missed)


if __name__ == "__main__":
    sys.exit(main())
