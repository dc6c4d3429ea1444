"""Routes a support ticket by its keywords. Put your own system here."""

import json
import re
from pathlib import Path

from oloproof import system

KEYWORDS: dict[str, list[str]] = json.loads(Path("keywords.json").read_text(encoding="utf-8"))


@system(name="ticket-router", version="1")
def answer(ticket: dict[str, str]) -> dict[str, str]:
    text = ticket["text"].lower()
    hits = {team: sum(word in text for word in words) for team, words in KEYWORDS.items()}
    label = max(hits, key=lambda team: hits[team]) if any(hits.values()) else "general"
    order = re.search(r"#\d+", text)
    subject = f"order {order[0]}" if order else "your message"
    return {"label": label, "reply": f"We have passed {subject} to our {label} team."}
