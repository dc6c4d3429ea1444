"""Calling a model that the project names and grants. The host holds its address and its key."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from .messages import Message, ModelRequest, Reply, Tool
from .recorder import current_case


def ask(model: str, prompt: str, *, system: str | None = None) -> str:
    """The model's text for one prompt."""
    instructions = [] if system is None else [Message("system", system)]
    return complete(model, [*instructions, Message("user", prompt)]).text


def complete(
    model: str,
    messages: Sequence[Message | Mapping[str, Any]],
    *,
    tools: Sequence[Tool] = (),
    tool_choice: str = "auto",
    format: Literal["text", "json"] | Mapping[str, Any] = "text",
    max_tokens: int | None = None,
    temperature: float | None = None,
    stop: Sequence[str] = (),
) -> Reply:
    """The model's next turn. Its usage is recorded for you.

    `tool_choice` is `auto`, `required` or a tool's name, and `format` may be a JSON Schema. A
    failure that may pass raises a retryable `TransientError`, and any other a `ModelError`.
    """
    if max_tokens is not None and not (isinstance(max_tokens, int) and 0 < max_tokens < 2**32):
        raise ValueError(f"`max_tokens` is a whole number from 1, not {max_tokens!r}")
    request = ModelRequest(
        messages=[item if isinstance(item, Message) else Message(**item) for item in messages],
        tools=tools,
        tool_choice=tool_choice,
        format=format,
        max_tokens=max_tokens,
        temperature=temperature,
        stop=[stop] if isinstance(stop, str) else stop,
    )
    return current_case().call_model(model, request)
