"""What `examples/support_bot` does in Rust, for every runner that takes Python."""

import time
from typing import Any

KEYWORDS = {
    "billing": ["invoice", "charged", "refund"],
    "delivery": ["parcel", "courier", "tracking"],
    "account": ["password", "sign in", "username"],
}


def answer(ticket: dict[str, Any]) -> dict[str, str]:
    if "sleep_ms" in ticket:
        time.sleep(ticket["sleep_ms"] / 1000)
    text = ticket["text"].lower()
    teams = (team for team, words in KEYWORDS.items() if any(word in text for word in words))
    return {"label": next(teams, "general")}
