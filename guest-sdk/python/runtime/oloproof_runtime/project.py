"""Importing the project's function, in a fresh instance."""

import functools
import importlib
import io
import json
import sys
from collections.abc import Callable
from typing import Any

from oloproof.declarations import declared

from . import absent_paths, loading, packages

# The host writes it. See `Entry` in host/toolchain/python/bundle.rs.
ENTRY = "/.oloproof/python.json"


@functools.cache
def entry() -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(loading.read(ENTRY).decode())
    return settings


@functools.cache
def function() -> Callable[..., Any]:
    _leave_the_snapshot()
    module, _, path = entry()["callable"].partition(":")
    found: Any = functools.reduce(getattr, path.split("."), importlib.import_module(module))
    if not callable(found):
        raise TypeError(f"{module}.{path} is a {type(found).__name__}, not a function")
    result: Callable[..., Any] = found
    return result


def declaration[Kind](kind: type[Kind]) -> Kind | None:
    """What the function's decorator says, if it has one of this kind."""
    return declared(function(), kind)


@functools.cache
def _leave_the_snapshot() -> None:
    if installed := entry().get("packages"):
        packages.enable(installed)
    sys.path[:] = entry()["path"] + ([packages.FOLDER] if installed else [])
    sys.path_importer_cache.clear()
    sys.dont_write_bytecode = True
    absent_paths.watch()
    # The whole standard library is loaded, and would hide a project's own `code.py` or `queue.py`.
    hidden = {name for name in entry()["own_modules"] if _can_be_replaced(name)}
    if hidden:
        for name in [name for name in sys.modules if name.partition(".")[0] in hidden]:
            del sys.modules[name]
    # What was printed before a timeout must be in the log.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, errors="backslashreplace")


def _can_be_replaced(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return spec is not None and spec.origin not in ("built-in", "frozen")
