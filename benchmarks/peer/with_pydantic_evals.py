"""Runs `app.py` over the `cases.jsonl` of the working folder, 16 at once."""

import json

from app import answer
from pydantic_evals import Case, Dataset  # type: ignore[import-not-found]
from pydantic_evals.evaluators import EqualsExpected  # type: ignore[import-not-found]

with open("cases.jsonl") as lines:
    rows = map(json.loads, lines)
    cases = [
        Case(name=str(row["id"]), inputs=row["input"], expected_output=row["expected"])
        for row in rows
    ]
dataset = Dataset(name="benchmark", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(answer, max_concurrency=16, progress=False)
print(sum(case.assertions["EqualsExpected"].value for case in report.cases), "passed")
