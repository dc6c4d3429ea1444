#!/usr/bin/env python3
"""Runs pydantic-core's own tests in the sandbox and outside it, and accounts for each difference.

Arguments: the binary, and a folder to work in.
"""

import collections
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

INDEX = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pydantic-core/"
PACKAGES = "pydantic pytest pytest-mock dirty-equals inline-snapshot tzdata"
# These need hypothesis and pytest-examples, which have native code.
LEFT_OUT = ("test_hypothesis.py", "test_docstrings.py")
# Why a test may pass natively and not in the sandbox, by the words that show it.
CAUSES = {
    "does not support processes": "they start a process",
    "No usable temporary directory": "they write a file",
    r"should_succeed_for_(custom_type|any_type_equality_checks) \d+ skipped": "they are for older Pythons",
}

binary, folder = sys.argv[1], Path(sys.argv[2])
environment = os.environ | {
    "OLOPROOF_TRUST": "1",
    "VIRTUAL_ENV": "",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}
environment["OLOPROOF_PYTHON"] = str(folder / ".venv/bin/python")


def run(*command):
    return subprocess.run(
        command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def fetch_tests():
    run("python3", "-m", "venv", ".venv")
    run(".venv/bin/pip", "install", "--quiet", *PACKAGES.split())
    version = run(
        ".venv/bin/python", "-c", "import pydantic_core as it; print(it.__version__)"
    ).strip()
    link = re.search(
        rf'href="([^"#]*-{re.escape(version)}\.tar\.gz)', urlopen(INDEX).read().decode()
    )[1]
    shutil.rmtree(folder / "tests", ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(urlopen(urljoin(INDEX, link)).read())) as archive:
        archive.extractall(folder / "source", filter="data")
    shutil.move(folder / f"source/pydantic_core-{version}/tests", folder / "tests")
    files = sorted(path.relative_to(folder) for path in folder.glob("tests/**/test_*.py"))
    return [
        str(path) for path in files if path.name not in LEFT_OUT and "benchmarks" not in path.parts
    ]


def outcomes(files, keys):
    (folder / "oloproof.yaml").write_text(
        "project: tests\ndataset: cases.jsonl\nconcurrency: {system: 2}\n"
        "evaluators: [{type: regex, criterion: ran, pattern: passed}]\n"
        f"system: {{name: tests, callable: 'app:answer', timeout_s: 600, {keys}}}"
    )
    run(binary, "run", "--no-cache")
    found = {}
    for file in files:
        execution = json.loads(run(binary, "inspect", "latest", "--json", "--case", file))[
            "execution"
        ]
        assert execution["status"] == "OK", execution
        found |= {f"{file} {name}": outcome for name, outcome in execution["output"].items()}
    return found


folder.mkdir(parents=True, exist_ok=True)
shutil.copy(Path(__file__).with_name("app.py"), folder)
files = fetch_tests()
(folder / "none.ini").write_text("[pytest]\n")
(folder / "cases.jsonl").write_text(
    "".join(json.dumps({"id": it, "input": it}) + "\n" for it in files)
)
native = outcomes(files, "native: true")
sandboxed = outcomes(files, "files: [tests, none.ini], env: {PYTEST_DISABLE_PLUGIN_AUTOLOAD: '1'}")

causes, unexplained = collections.Counter(), []
for name, outcome in native.items():
    ours = sandboxed.get(name, "absent")
    if outcome == "passed" and ours != "passed":
        cause = next(
            (it for words, it in CAUSES.items() if re.search(words, f"{name} {ours}")), None
        )
        causes[cause] += 1
        unexplained += [] if cause else [f"{name}: {ours}"]
passed = [list(it.values()).count("passed") for it in (native, sandboxed)]
print("Passed: {} natively, {} in the sandbox".format(*passed), *unexplained[:60], sep="\n")
print(*(f"{count} differ: {cause}" for cause, count in causes.items()), sep="\n")
sys.exit(bool(unexplained) or passed[0] < 5000)
