"""The airline's records. They are loaded once, and each episode's sandbox gets its own copy."""

import copy
import json
from pathlib import Path
from typing import Any

from oloproof import ToolError

Record = dict[str, Any]

FLIGHTS, RESERVATIONS, USERS = (
    json.loads(Path(f"data/{name}.json").read_text())
    for name in ("flights", "reservations", "users")
)


class Table:
    """Records by their ids. It can list those that have changed, which keeps a state small."""

    def __init__(self, kind: str, records: dict[str, Record]) -> None:
        self.kind, self.original = kind, records
        self.touched: dict[str, Record] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.touched or key in self.original

    def __getitem__(self, key: str) -> Record:
        if key not in self:
            raise ToolError(f"{self.kind} not found")
        if key not in self.touched:
            self.touched[key] = copy.deepcopy(self.original[key])
        return self.touched[key]

    def changes(self) -> dict[str, Record]:
        return {key: it for key, it in self.touched.items() if it != self.original.get(key)}
