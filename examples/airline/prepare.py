"""Makes the cases, and each side's lines, from the recorded conversations."""

import json
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"

cases: dict[int, Any] = {}
agent_steps: dict[str, Any] = {}
user_messages: dict[str, Any] = {}
for recording in json.loads((DATA / "gpt-4o-airline.json").read_text(encoding="utf-8")):
    number, task, messages = recording["task_id"], recording["info"]["task"], recording["traj"]
    actions = [{"name": it["name"], "arguments": it["kwargs"]} for it in task["actions"]]
    cases[number] = {
        "id": number,
        "input": {"task": number},
        "user": {"task": number, "instruction": task["instruction"]},
        "expected": {"actions": actions, "outputs": task["outputs"]},
    }
    key = f"{number}/{recording['trial']}"
    user_messages[key] = [it["content"] for it in messages if it["role"] == "user"]
    agent_steps[key] = [
        it["tool_calls"][0]["function"] if it.get("tool_calls") else it["content"]
        for it in messages
        if it["role"] == "assistant"
    ]

(DATA / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases.values()))
(DATA / "agent_steps.json").write_text(json.dumps(agent_steps))
(DATA / "user_messages.json").write_text(json.dumps(user_messages))
