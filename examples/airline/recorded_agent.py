"""The system: it repeats the tool calls and the replies that GPT-4o made in one trial."""

import json
from pathlib import Path
from typing import Any

from oloproof import call_tool, current_case

STEPS = json.loads(Path("data/agent_steps.json").read_text())


def answer(turn: dict[str, Any]) -> str:
    # Each conversation has its own instance, so the list holds the steps that are still to come.
    steps = STEPS[f"{turn['input']['task']}/{current_case().replicate}"]
    while steps:
        step = steps.pop(0)
        if isinstance(step, str):
            return step
        call_tool(step["name"], step["arguments"])
    return ""
