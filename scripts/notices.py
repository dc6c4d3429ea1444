#!/usr/bin/env python3
"""Print the licences of the crates that the binary is built from, which must go with each copy of it."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LICENCE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice)(?!.*\.rs$)", re.IGNORECASE)


def cargo(arguments: str) -> str:
    command = ["cargo", *arguments.split(), "--locked", "--quiet"]
    return subprocess.check_output(command, cwd=CHECKOUT, encoding="utf-8")


def main() -> None:
    tree = cargo("tree --package oloproof --edges normal --target all --prefix none")
    built = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    parts = ["oloproof is built from these crates. The texts of their licences follow.\n"]
    crates_by_text: dict[str, list[str]] = defaultdict(list)
    for package in json.loads(cargo("metadata --format-version 1"))["packages"]:
        crate = f"{package['name']} v{package['version']}"
        if crate in built and package["source"]:
            parts.append(f"{crate}: {package['license']}, {package['repository'] or 'crates.io'}")
            # In every folder, since some crates carry a library of C with a licence of its own.
            for file in sorted(Path(package["manifest_path"]).parent.rglob("*")):
                if LICENCE_FILE.match(file.name) and file.is_file():
                    crates_by_text[file.read_text("utf-8", "replace").strip()].append(crate)
    for text, crates in crates_by_text.items():
        parts.append(f"\n{'=' * 80}\n{', '.join(crates)}\n\n{text}")
    sys.stdout.buffer.write("\n".join(parts).encode() + b"\n")


if __name__ == "__main__":
    main()
