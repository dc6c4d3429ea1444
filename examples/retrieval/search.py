"""Ranks documents by how many words they share with a claim."""

import csv
import functools
import re
from pathlib import Path

from oloproof import current_case

DEPTH = 10


def words(text: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", text.lower()))


@functools.cache
def documents(columns: tuple[str, ...]) -> dict[int, set[str]]:
    with Path("corpus.csv").open(encoding="utf-8-sig", newline="") as corpus:
        return {
            int(row["doc_id"]): words(" ".join(row[column] for column in columns))
            for row in csv.DictReader(corpus)
        }


def answer(claim: str) -> list[int]:
    case = current_case()
    wanted, corpus = words(claim), documents(tuple(case.config["columns"]))
    best = sorted(corpus, key=lambda doc_id: (-len(wanted & corpus[doc_id]), doc_id))[:DEPTH]
    case.retrieval({"depth": DEPTH, "candidates": [{"doc_id": doc_id} for doc_id in best]})
    return best
