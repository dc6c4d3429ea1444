"""The payloads of the standard artifacts. A plain `dict` with the same keys serves too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Passage:
    doc_id: str
    chunk_id: str | None = None
    score: float | None = None
    text: str | None = None
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Retrieval:
    """What a search returned, best first. `depth` is how many results it asked for."""

    depth: int
    candidates: Sequence[Passage]
    query: Any = None


@dataclass(frozen=True, kw_only=True)
class ContextItem:
    doc_id: str
    chunk_id: str | None = None
    position: int | None = None
    tokens: int | None = None
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class DroppedItem(ContextItem):
    reason: Literal["top_k", "token_budget"]


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the model was shown."""

    items: Sequence[ContextItem]
    dropped: Sequence[DroppedItem] = ()
    token_budget: int | None = None


@dataclass(frozen=True, kw_only=True)
class AgentStep:
    index: int
    """From 1, without gaps."""
    kind: Literal[
        "message", "tool_call", "tool_result", "observation", "decision", "final", "handoff"
    ]
    tool_name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    result: Any = None
    error: str | None = None
    latency_ms: float | None = None
    metadata: Mapping[str, Any] | None = None
    agent: str | None = None
    to_agent: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgentConstraintCheck:
    name: str
    passed: bool
    detail: str | None = None
    step_index: int | None = None


@dataclass(frozen=True, kw_only=True)
class AgentTrajectory:
    """What an agent did."""

    steps: Sequence[AgentStep]
    terminal_status: Literal["success", "failure", "unknown"] = "unknown"
    truncated: bool = False
    step_limit: int | None = None
    constraints: Sequence[AgentConstraintCheck] = ()
