"""What is sent to a model, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which is not always valid JSON."""


@dataclass(frozen=True)
class ToolResult:
    content: str
    is_error: bool = False


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: Sequence[ToolCall] = ()
    tool_call_id: str = ""
    """For the role `tool`: the `id` of the call that this answers."""
    is_error: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    tool_choice: str = "auto"
    format: Literal["text", "json"] | Mapping[str, Any] = "text"
    max_tokens: int | None = None
    temperature: float | None = None
    stop: Sequence[str] = ()


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: Sequence[ToolCall] = ()
    finish_reason: str = "complete"
    """Or `tool_calls`, `length` or `refusal`."""

    @property
    def message(self) -> Message:
        """To add to the conversation."""
        return Message("assistant", self.text, self.tool_calls)
