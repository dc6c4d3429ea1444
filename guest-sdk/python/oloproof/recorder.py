"""The call in progress: its settings, and the place to record usage and artifacts."""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Self

from .artifacts import AgentTrajectory, Context, Retrieval
from .errors import ModelError
from .messages import ModelRequest, Reply, Tool, ToolResult

_CURRENT: ContextVar["CaseRecorder"] = ContextVar("current_case")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Usage:
    """What a piece of work cost. `None` is not known, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None

    def __post_init__(self) -> None:
        for tokens in (self.input_tokens, self.output_tokens):
            if tokens is not None and not (isinstance(tokens, int) and 0 <= tokens < 2**64):
                raise ValueError(f"tokens are a whole number from 0, not {tokens!r}")
        if self.cost_usd is not None and not 0 <= self.cost_usd < math.inf:
            raise ValueError(f"a cost is a finite number from 0, not {self.cost_usd!r}")


class CaseRecorder:
    """What `current_case()` gives. A unit test makes its own, and reads back the records:

    >>> with CaseRecorder(config={"top_k": 3}) as case:
    ...     current_case().citations(["faq-7"])
    >>> case.recorded_artifacts
    [('citations/v1', {'ids': ['faq-7']})]
    """

    def __init__(
        self,
        *,
        config: Mapping[str, Any] | None = None,
        attempt: int = 1,
        replicate: int = 0,
        models: Mapping[str, Callable[[ModelRequest], Reply]] | None = None,
    ) -> None:
        self._models = models or {}
        self.config = config or {}
        """The `config` that the project gives this system or judge."""
        self.attempt = attempt
        """1 for the first try, 2 for the first retry, and so on."""
        self.replicate = replicate
        """Which of the case's independent repeats this is, from 0."""
        self.recorded_usage: list[Usage] = []
        self.recorded_artifacts: list[tuple[str, Any]] = []

    def __enter__(self) -> Self:
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _CURRENT.reset(self._token)

    def usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost_usd: float | None = None,
        model: str | None = None,
    ) -> None:
        """Adds to the case's usage."""
        self._keep_usage(
            Usage(
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                cost_usd=cost_usd,
                model=model,
            )
        )

    def artifact(self, kind: str, data: Any) -> None:
        """Keeps JSON, or a dataclass of it, with the answer."""
        text = json.dumps(data, default=_set_fields, allow_nan=False, ensure_ascii=False)
        self._keep_artifact(kind, text)

    def retrieval(self, retrieval: Retrieval | Mapping[str, Any]) -> None:
        self.artifact("retrieval/v1", retrieval)

    def context(self, context: Context | Mapping[str, Any]) -> None:
        self.artifact("context/v1", context)

    def citations(self, ids: Sequence[str]) -> None:
        if isinstance(ids, str):
            raise TypeError("citations are a list of ids, not one string")
        self.artifact("citations/v1", {"ids": list(ids)})

    def agent_trajectory(self, trajectory: AgentTrajectory | Mapping[str, Any]) -> None:
        self.artifact("agent_trajectory/v1", trajectory)

    def call_model(self, model: str, request: ModelRequest) -> Reply:
        """What `ask` and `complete` end in. A unit test gives its stand-ins as `models`."""
        if model not in self._models:
            raise ModelError(f"outside the sandbox there is no model `{model}`")
        return self._models[model](request)

    def list_tools(self) -> list[Tool]:
        """What `tools` ends in. A unit test overrides this and `call_tool`."""
        return []

    def call_tool(self, name: str, arguments: str) -> ToolResult:
        return ToolResult("Error: the project has no `environment`", is_error=True)

    def _keep_usage(self, usage: Usage) -> None:
        self.recorded_usage.append(usage)

    def _keep_artifact(self, kind: str, text: str) -> None:
        self.recorded_artifacts.append((kind, json.loads(text)))


def current_case() -> CaseRecorder:
    """The call in progress."""
    try:
        return _CURRENT.get()
    except LookupError:
        raise RuntimeError(
            "current_case() works only during a call; in a unit test, use `with CaseRecorder():`"
        ) from None


def _set_fields(value: Any) -> dict[str, Any]:
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"an artifact cannot hold a {type(value).__name__}, which is not JSON")
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {name: item for name, item in fields.items() if item is not None}
