"""Calling the tools of the case's environment. The host records every call."""

import json
from collections.abc import Mapping
from typing import Any

from .messages import Tool, ToolResult
from .recorder import current_case


def tools() -> list[Tool]:
    """The environment's tools, as `complete` takes them."""
    return current_case().list_tools()


def call_tool(name: str, arguments: Mapping[str, Any] | str = "{}") -> ToolResult:
    """Runs a tool. `arguments` may be JSON text, as a model writes it.

    A wrong name or wrong arguments give a result with `is_error`, and raise nothing.
    """
    text = arguments if isinstance(arguments, str) else json.dumps(dict(arguments))
    return current_case().call_tool(name, text)
