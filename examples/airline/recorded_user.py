"""The simulated user: it repeats the messages of one trial."""

import json
from pathlib import Path
from typing import Any

from oloproof import current_case

MESSAGES: dict[str, list[str]] = json.loads(Path("data/user_messages.json").read_text())


def say(turn: dict[str, Any]) -> str:
    return MESSAGES[f"{turn['user']['task']}/{current_case().replicate}"].pop(0)
