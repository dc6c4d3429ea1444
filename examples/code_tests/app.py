"""Stands in for a model: answers each task with the code that was recorded for it."""

import json


def answer(task: dict[str, str]) -> str:
    with open("samples.jsonl", encoding="utf-8") as lines:
        completions: dict[str, str] = {
            sample["task_id"]: sample["completion"] for sample in map(json.loads, lines)
        }
    return task["prompt"] + completions[task["task_id"]]
