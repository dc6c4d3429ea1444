"""The simulated user: a customer who asks for one thing, and answers questions."""

from typing import Any


def say(turn: dict[str, Any]) -> str:
    if not turn["messages"]:
        return f"Hello, I would like to {turn['user']['wish']}"
    if "email" in turn["messages"][-1]["content"]:
        return f"It is {turn['user']['email']}"
    return "###STOP###"
