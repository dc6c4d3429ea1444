#!/usr/bin/env python3
"""Ranks systems on public data, and compares the results with known figures.

Arguments: the binary, and the folder that holds `data`, `vectors` and `faults`.
"""

import csv
import hashlib
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

OLOPROOF, SHARED = (Path(argument).resolve() for argument in sys.argv[1:3])
COMPILED = {"component": "entry.wasm", "source": "source"}
# For each language: how many words its table has, and its keys under `system`.
ENTRIES = {
    "python": (900, {"callable": "app:answer"}),
    "typescript": (700, {"callable": "app.ts:answer"}),
    "rust": (500, COMPILED),
    "c": (300, COMPILED),
    "go": (100, COMPILED),
}


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_project(folder, **keys):
    (folder / "oloproof.yaml").write_text(json.dumps({"project": "leaderboard", **keys}))


def rank(folder, *arguments):
    started = time.monotonic()
    command = [OLOPROOF, "run", "--json", *arguments]
    events = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    print(f"Ranked in {time.monotonic() - started:.1f} s")
    ranking = json.loads(events.splitlines()[-1])
    return {system["name"]: system for system in ranking["systems"]}


def bfcl(folder):
    shutil.copy(SHARED / "data/bfcl/matrix.csv", folder)
    published = {row["column"]: row for row in rows(SHARED / "data/bfcl/published.csv")}
    write_project(
        folder,
        dataset={"path": "matrix.csv", "input": "id"},
        systems=[{"name": name, "recorded": {"output": name}} for name in published],
        evaluators=[{"type": "exact_match", "criterion": "right", "value": "1"}],
    )
    ranked = rank(folder)
    expected = json.loads((SHARED / "vectors/ranks.json").read_text())["rows"]
    assert len(ranked) == len(expected) == 49
    for row in expected:
        system = ranked[row["system"]]
        assert f"{system['estimate']:.2%}" == published[row["system"]]["Overall Acc"], system
        assert (system["best_rank"], system["worst_rank"]) == (row["best_rank"], row["worst_rank"])

    raced = rank(folder, "--race", "--no-cache")
    share = sum(system["cases_run"] for system in raced.values()) / (49 * 1700)
    print(f"The race made {share:.1%} of the calls")
    assert raced[expected[0]["system"]]["best_rank"] == 1
    assert share < 0.25


def words_of(text):
    return set(re.findall("[a-z]+", text.lower()))


def telling_words():
    """Pairs of a word and its usual label, with the word that says most about a label first."""
    labels = defaultdict(Counter)
    for row in rows(SHARED / "data/banking77/train.csv"):
        for word in words_of(row["text"]):
            labels[word][row["category"]] += 1
    usual = {word: counts.most_common(1)[0] for word, counts in labels.items()}
    order = sorted(usual, key=lambda word: (-usual[word][1] / (labels[word].total() + 5), word))
    return [(word, usual[word][0]) for word in order]


@contextmanager
def registry(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    storage = {"filesystem": {"rootdirectory": str(folder / "registry")}}
    config = {"version": "0.1", "storage": storage, "http": {"addr": address}}
    (folder / "registry.yaml").write_text(json.dumps(config))
    command = ["docker-registry", "serve", folder / "registry.yaml"]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(100):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0:
                    break
            time.sleep(0.1)
        yield address
    finally:
        server.kill()
        server.wait()


def push(address, name, component):
    """Uploads a component as a Wasm OCI artifact with the tag v1, and returns its digest."""
    base = f"http://{address}/v2/{name}"

    def put(url, body, media_type):
        return urlopen(Request(url, body, {"Content-Type": media_type}, method="PUT"))

    def blob(body, media_type):
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        upload = urlopen(Request(f"{base}/blobs/uploads/", method="POST")).headers["Location"]
        put(f"{upload}&digest={digest}", body, "application/octet-stream")
        return {"mediaType": media_type, "digest": digest, "size": len(body)}

    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": blob(b"{}", "application/vnd.wasm.config.v0+json"),
        "layers": [blob(component, "application/wasm")],
    }
    reply = put(f"{base}/manifests/v1", json.dumps(manifest).encode(), manifest["mediaType"])
    return reply.headers["Docker-Content-Digest"]


def banking77(folder):
    words, cases = telling_words(), rows(SHARED / "data/banking77/test.csv")
    evaluators = [{"type": "exact_match", "criterion": "right"}]
    dataset = {"path": "test.csv", "input": "text", "expected": "category"}
    expected = {}
    for language, (size, keys) in ENTRIES.items():
        author = shutil.copytree(Path(__file__).parent / "entries" / language, folder / "author")
        (author / "words.txt").write_text("".join(f"{w} {label}\n" for w, label in words[:size]))
        (author / "test.csv").write_text("text,category\nHello,unknown\n")
        system = {"name": "entry", "files": ["words.txt"], **keys}
        write_project(author, dataset=dataset, system=system, evaluators=evaluators)
        subprocess.run([OLOPROOF, "build"], cwd=author, check=True)
        built = author / keys.get("component", "dist/system.wasm")
        built.rename(folder / f"{language}.wasm")
        shutil.rmtree(author)
        expected[language] = sum(
            next((label for word, label in words[:size] if word in found), None) == category
            for found, category in ((words_of(row["text"]), row["category"]) for row in cases)
        )

    shutil.copy(SHARED / "data/banking77/test.csv", folder)
    write_project(folder, dataset=dataset, evaluators=evaluators)
    with registry(folder) as address:
        digest = push(address, "entries/go", (folder / "go.wasm").read_bytes())
        (folder / "go.wasm").unlink()
        files = [path.name for path in folder.glob("*.wasm")]
        ranked = rank(folder, "--component", *files, f"oci://{address}/entries/go:v1")
    assert {name: round(found["estimate"] * 3080) for name, found in ranked.items()} == expected
    assert not any(system["failures"] for system in ranked.values())
    assert ranked["go"]["address"].endswith(f"@{digest}")


def humaneval(folder):
    lines = (SHARED / "data/humaneval/HumanEval.jsonl").read_text().splitlines()
    cheats = json.loads((SHARED / "faults/code-cheats.json").read_text())
    with open(folder / "tasks.jsonl", "w") as file:
        for task in map(json.loads, lines):
            for name, body in cheats.items():
                task[name] = task["prompt"] + (body or task["canonical_solution"])
            print(json.dumps(task), file=file)
    expected = {"test": "test", "entry_point": "entry_point", "setup": "prompt"}
    write_project(
        folder,
        dataset={"path": "tasks.jsonl", "id": "task_id", "input": "prompt", "expected": expected},
        systems=[{"name": name, "recorded": {"output": name}} for name in cheats],
        evaluators=[{"type": "python_tests"}],
    )
    for name, system in rank(folder).items():
        assert (system["estimate"], system["n_missing"]) == (name == "canonical", 0), system


for check in (bfcl, banking77, humaneval):
    if check.__name__ in sys.argv[3:] or not sys.argv[3:]:
        with tempfile.TemporaryDirectory() as scratch:
            check(Path(scratch))
