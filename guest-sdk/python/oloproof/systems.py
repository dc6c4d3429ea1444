"""Declaring a system."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class SystemDeclaration:
    name: str | None
    version: str | None
    config: Mapping[str, Any]
    timeout_s: float | None


@overload
def system(function: Function, /) -> Function: ...


@overload
def system(
    *,
    name: str | None = None,
    version: str | None = None,
    config: Mapping[str, Any] | None = None,
    timeout_s: float | None = None,
    records: Sequence[str] = (),
) -> Callable[[Function], Function]: ...


def system(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    version: str | None = None,
    config: Mapping[str, Any] | None = None,
    timeout_s: float | None = None,
    records: Sequence[str] = (),
) -> Function | Callable[[Function], Function]:
    """Describes a system, and leaves its function as it is. A plain function works too.

    A built component states `name` and `version`. `config` holds defaults for the project's
    `system.config`. Only the project sets limits, so `timeout_s` must agree with it. `records`
    tells the reader which artifacts to expect.
    """

    def declare(function: Function) -> Function:
        function.__dict__["__oloproof__"] = SystemDeclaration(
            name, version, config or {}, timeout_s
        )
        return function

    return declare(function) if function else declare
