"""Writing an environment: a class whose `@tool` methods an agent calls."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from .messages import Tool
from .schemas import parameters_of

Method = TypeVar("Method", bound=Callable[..., Any])


class ToolError(Exception):
    """A tool's refusal. The agent is told the message, and may go on.

    Any other exception is the environment's own failure, and makes the case missing.
    """


@dataclass(frozen=True)
class EndConversation:
    """What a tool returns to end the conversation. The agent is told `result`."""

    result: Any = ""


@dataclass(frozen=True)
class ToolDeclaration:
    description: str | None
    parameters: Mapping[str, Any] | None


@overload
def tool(method: Method, /) -> Method: ...
@overload
def tool(
    *, description: str | None = None, parameters: Mapping[str, Any] | None = None
) -> Callable[[Method], Method]: ...
def tool(
    method: Method | None = None,
    /,
    *,
    description: str | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> Method | Callable[[Method], Method]:
    """Makes a method one of the environment's tools, and leaves it as it is.

    By default its description is its docstring, and its JSON Schema comes from its type hints.
    """

    def declare(method: Method) -> Method:
        method.__dict__["__oloproof__"] = ToolDeclaration(description, parameters)
        return method

    return declare(method) if method else declare


def tools_of(environment: object) -> list[Tool]:
    """The tools of an environment, in the order in which its class defines them."""
    members = {
        name: member
        for base in reversed(type(environment).__mro__)
        for name, member in vars(base).items()
    }
    found = []
    for name, member in members.items():
        declared = getattr(member, "__oloproof__", None)
        if isinstance(declared, ToolDeclaration):
            method = getattr(environment, name)
            description = declared.description or inspect.getdoc(method) or ""
            found.append(Tool(name, description, declared.parameters or parameters_of(method)))
    return found
