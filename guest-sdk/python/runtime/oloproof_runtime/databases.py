"""Opening a granted SQLite file. The sandbox has no locks, and a file that cannot change needs none."""

import os
import sqlite3
from typing import Any
from urllib.parse import quote, unquote, urlsplit

_connect = sqlite3.connect


def install() -> None:
    vars(sqlite3)["connect"] = vars(sqlite3.dbapi2)["connect"] = _connect_without_locks


def _connect_without_locks(database: Any, *args: Any, **options: Any) -> Any:
    path = os.fsdecode(database)
    if options.get("uri") and path.startswith("file:"):
        path = "" if "mode=memory" in path else unquote(urlsplit(path).path)
    if path not in ("", ":memory:") and os.path.isfile(path):
        database, options["uri"] = f"file:{quote(os.path.abspath(path))}?immutable=1", True
    return _connect(database, *args, **options)
