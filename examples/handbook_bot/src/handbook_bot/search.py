"""Finds the page of the handbook that has most words in common with a question."""

import re
from pathlib import Path

from pydantic import BaseModel


class Page(BaseModel):
    title: str
    text: str


FOLDER = Path(__file__).parents[2] / "pages"
PAGES = [Page(title=path.stem, text=path.read_text()) for path in sorted(FOLDER.glob("*.txt"))]


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())}


def best_page(question: str) -> Page:
    return max(PAGES, key=lambda page: len(stems(page.text) & stems(question)))
