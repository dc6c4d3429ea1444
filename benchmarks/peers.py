#!/usr/bin/env python3
"""Time us beside the Python Oloproof and pydantic-evals, on the same cases, and then at scale.

Exits 1 if a median misses a target that is set here. docs/performance.md has the figures.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import CHECKOUT, TEST_GUEST, Cost, Scoreboard, measure, median
from provider import serving

HERE = Path(__file__).resolve().parent
PEERS = ["oloproof==0.1.0a20", "pydantic-evals==2.85.0", "openai"]
TICKETS = {"billing": "Resend invoice", "delivery": "Where is parcel", "general": "Hello from"}
RUST = {"component": str(CHECKOUT / "examples/support_bot/system.wasm")}
PYTHON = {"callable": "app:answer"}
OPENAI_APP = """from openai import OpenAI
client = OpenAI()
def answer(ticket):
    messages = [{"role": "user", "content": ticket["text"]}]
    reply = client.chat.completions.create(model="m", messages=messages)
    return {"label": reply.choices[0].message.content}
"""
# With all of these, the Python Oloproof writes no key into the home folder.
EGRESS = "raw_inputs raw_outputs judge_rationales artifacts error_detail system_config label_notes span_names"


@dataclass
class Bench:
    binary: Path
    peers: Path
    folder: Path
    repeats: int
    board: Scoreboard
    cases: int = 0

    def write_tickets(self, count: int, **further: object) -> None:
        def ticket(number: int) -> object:
            label, words = list(TICKETS.items())[number % len(TICKETS)]
            # The test guest gives `label` back. The other systems find it from the text.
            order = further | {"label": label} if further else {}
            return {
                "id": number,
                "input": {"text": f"{words} {number}"} | order,
                "expected": {"label": label},
            }

        harness.write_cases(self.folder, map(ticket, range(count)))
        self.cases = count

    def configure(self, system: Mapping[str, object], concurrency: int) -> None:
        harness.write_project(
            self.folder,
            version=1,
            system={"name": "router", "version": "1", **system},
            evaluators=[{"type": "exact_match", "criterion": "right", "field": "label"}],
            concurrency={"system": concurrency},
            egress=EGRESS.split(),
        )

    def run(self, name: str, binary: Path, *, is_cached: bool = False, repeats: int = 0) -> Cost:
        def once() -> Cost:
            if not is_cached:
                harness.forget_results(self.folder)
            hits = f"execution {self.cases if is_cached else 0} hit"
            return measure(
                [binary, "run"], self.folder, f"{self.cases} / {self.cases} observed", hits
            )

        return self.board.show(name, median([once() for _ in range(repeats or self.repeats)]))

    def ours(
        self, name: str, system: Mapping[str, object], concurrency: int = 16, repeats: int = 0
    ) -> Cost:
        self.configure(system, concurrency)
        # Compiling, and setting up Python, happen once for each user.
        measure([self.binary, "check", "--no-call"], self.folder)
        return self.run(f"ours, {name}", self.binary, repeats=repeats)

    def reference(self) -> Cost:
        self.configure(PYTHON, 16)
        return self.run("the Python Oloproof", self.peers / "oloproof")

    def pydantic(self) -> Cost:
        command = [self.peers / "python", HERE / "peer/with_pydantic_evals.py"]
        costs = [measure(command, self.folder, f"{self.cases} passed") for _ in range(self.repeats)]
        return self.board.show("pydantic-evals", median(costs))


def waiting(bench: Bench) -> None:
    """120 cases of 0.1 s"""
    bench.write_tickets(120, sleep_ms=100)
    bench.reference()
    bench.pydantic()
    guest = {"component": str(TEST_GUEST)}
    bench.board.require(
        "times the ideal", bench.ours("Rust, 16 at once", guest).seconds / 0.8, most=1.08
    )
    bench.board.require(
        "seconds", bench.run("ours, cached", bench.binary, is_cached=True).seconds, most=0.1
    )
    bench.board.require(
        "times the ideal", bench.ours("Rust, 1 at once", guest, 1, 1).seconds / 12, most=1.05
    )


def instant(bench: Bench) -> None:
    """10,000 instant cases"""
    bench.write_tickets(10_000)
    reference = bench.reference().seconds
    cached = bench.run(
        "the Python Oloproof, cached", bench.peers / "oloproof", is_cached=True
    ).seconds
    pydantic = bench.pydantic().seconds

    def require(peer: float, ours: Cost, least: float, name: str = "the Python Oloproof") -> None:
        bench.board.require(f"times the speed of {name}", peer / ours.seconds, least=least)

    # These runs are so short that three of them would all fall in one busy or quiet moment.
    repeats = 15 * bench.repeats
    rust = bench.ours("Rust, fresh instances", RUST, repeats=repeats)
    require(reference, rust, 45)
    require(pydantic, rust, 6, "pydantic-evals")
    require(cached, bench.run("ours, cached", bench.binary, is_cached=True, repeats=repeats), 80)
    require(reference, bench.ours("app.py, fresh instances", PYTHON), 3)
    require(reference, bench.ours("app.py, reused", {**PYTHON, "reuse_instances": True}), 10)


def openai(bench: Bench) -> None:
    """1,000 cases of an app that uses openai, natively for the other tool and sandboxed for us"""
    bench.cases = 1000
    cases = (
        {"id": n, "input": {"text": str(n)}, "expected": {"label": "yes"}}
        for n in range(bench.cases)
    )
    harness.write_cases(bench.folder, cases)
    (bench.folder / "app.py").write_text(OPENAI_APP)
    with serving() as origin:
        os.environ.update(OPENAI_BASE_URL=origin, OPENAI_API_KEY="none")
        reference = bench.reference().seconds
        del os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
        (bench.folder / ".venv").symlink_to(bench.peers.parent)
        providers = [{"provider": "openai_compatible", "base_url": origin}]
        ours = bench.ours("fresh instances", {**PYTHON, "providers": providers})
    bench.board.require("times the speed of the Python Oloproof", reference / ours.seconds, least=1)


def http(bench: Bench) -> None:
    """10,000 HTTP calls of 1 s"""
    bench.write_tickets(10_000, sleep_ms=1000)
    with subprocess.Popen(
        [sys.executable, HERE / "slow_server.py"], stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        try:
            cost = bench.ours(
                "1,000 at once", {"http": {"url": server.stdout.readline().strip()}}, 1000
            )
        finally:
            server.terminate()
    bench.board.require("times the ideal", cost.seconds / 10, most=1.1)


def many(bench: Bench) -> None:
    """Five million instant cases"""
    bench.write_tickets(500_000)
    tenth = bench.ours("500,000", RUST, repeats=1)
    bench.write_tickets(5_000_000)
    whole = bench.ours("5,000,000", RUST, repeats=1)
    bench.board.require("times the time", whole.seconds / tenth.seconds, most=12)
    bench.board.require("MB", whole.megabytes, most=300)


def large(bench: Bench) -> None:
    """20,000 outputs of 100 KB"""
    (bench.folder / "large.txt").write_text("All work and no play. " * 4546)
    bench.write_tickets(20_000, mode="read", **{"with": "large.txt"})
    costs = [bench.ours("run", {"component": str(TEST_GUEST), "files": ["large.txt"]}, repeats=1)]
    measure([bench.binary, "run", "--no-cache"], bench.folder)
    for arguments in (
        "compare latest latest~1",
        "export latest",
        "export latest --csv cases.csv",
        "report latest --html report.html --include-content",
    ):
        costs.append(
            bench.board.show(arguments, measure([bench.binary, *arguments.split()], bench.folder))
        )
    bench.board.require("MB", max(cost.megabytes for cost in costs), most=300)


def main() -> int:
    parts = {part.__name__: part for part in (waiting, instant, openai, http, many, large)}
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument(
        "--peers", type=Path, default=CHECKOUT / "target/peers", help="their environment"
    )
    options = parser.parse_args()
    peers = options.peers.absolute() / "bin"
    if not (peers / "oloproof").exists():
        subprocess.run([sys.executable, "-m", "venv", options.peers], check=True)
        subprocess.run([peers / "pip", "install", "--quiet", *PEERS], check=True)
    board = Scoreboard()
    for name in options.only or parts:
        print(f"\n{parts[name].__doc__}")
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copy(HERE / "peer/app.py", scratch)
            rules = {"version": 1, "rules": [{"id": "floor", "metric": "right", "min": 0.9}]}
            Path(scratch, "release.yaml").write_text(json.dumps(rules))
            parts[name](Bench(options.binary, peers, Path(scratch), options.repeats, board))
    return int(board.any_missed)


if __name__ == "__main__":
    sys.exit(main())
