"""Gives the label of the first word of words.txt that the text has."""

import re
from pathlib import Path

WORDS = [line.split() for line in Path("words.txt").read_text().splitlines()]


def answer(text: str) -> str:
    found = set(re.findall("[a-z]+", text.lower()))
    return next((label for word, label in WORDS if word in found), "unknown")
