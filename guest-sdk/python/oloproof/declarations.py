"""Finding what a decorator said about a function, through whatever has wrapped it since."""

import functools
from typing import Any, TypeVar

Kind = TypeVar("Kind")


def declared(function: Any, kind: type[Kind]) -> Kind | None:
    for holder in (function, type(function).__call__):
        found = getattr(holder, "__oloproof__", None)
        if isinstance(found, kind):
            return found
    if isinstance(function, functools.partial):
        return declared(function.func, kind)
    return declared(function.__wrapped__, kind) if hasattr(function, "__wrapped__") else None
