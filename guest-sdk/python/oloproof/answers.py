"""Writing what a system returns as JSON."""

import dataclasses
import json
from typing import Any


def answer_as_json(answer: Any) -> str:
    try:
        return json.dumps(answer, allow_nan=False, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the answer is not JSON: {error}") from None


def _plain(value: Any) -> Any:
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return json.JSONEncoder().default(value)
