"""Noting the files that the project's code looks for in vain.

Code that carries on without one gives no error of its own. The host, which can see the project,
says whether the file is there and should have been granted.
"""

import os
import sys
from typing import Any

MOST_PATHS = 200

noted: list[str] = []
_stat = os.stat


def watch() -> None:
    # `os.path.exists` and its kin all end in `os.stat`, which raises no audit event.
    vars(os)["stat"] = _watched_stat
    sys.addaudithook(_audit)


def _watched_stat(path: Any, **options: Any) -> os.stat_result:
    try:
        return _stat(path, **options)
    except FileNotFoundError:
        name = os.path.abspath(os.fsdecode(path)).lstrip("/")
        if len(noted) < MOST_PATHS and name not in noted and not name.startswith("site-packages/"):
            noted.append(name)
        raise


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "os.listdir", "os.scandir") and isinstance(
        arguments[0], str | os.PathLike
    ):
        try:
            _watched_stat(arguments[0])
        except OSError, ValueError:
            return
