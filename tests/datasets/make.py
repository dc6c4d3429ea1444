"""Writes the workbooks and Parquet files of this folder. It needs pandas, openpyxl and pyarrow."""

import datetime
import decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent

plain = pd.DataFrame({"text": ['a, "b"', "café"], "category": ["c", "café"], "topic": ["007", "x"]})
plain.to_excel(HERE / "plain.xlsx", index=False)
plain.assign(picture=[b"\xff\xd8", b"\x89PNG"]).to_parquet(HERE / "plain.parquet")

book = openpyxl.Workbook()
book.active.append(["Read the other sheets"])
sheets = {
    "kinds": [
        ["Regression cases"],
        [],
        ["id", "input", "expected", "group_id"],
        [1, 12.0, 0.1 + 0.2, "g"],
        [2, datetime.date(2026, 3, 4), True, None, None, "a note"],
    ],
    "formula": [["input", "expected"], ["a", "=1+1"]],
    "error": [["input", "expected"], ["a", "#N/A"]],
    "totals": [["input", "expected"], ["a", 1], ["b", 2], ["Total", 3]],
}
for name, rows in sheets.items():
    sheet = book.create_sheet(name)
    for row in rows:
        sheet.append(row)
book["kinds"].merge_cells("D4:D5")
book.save(HERE / "sheets.xlsx")

nested = {
    "messages": [{"role": "user", "content": "Hi"}],
    "price": decimal.Decimal("1.50"),
    "day": datetime.date(2026, 3, 4),
    "weight": float("nan"),
    "ratio": 2.0,
    "count": decimal.Decimal(12),
}
pq.write_table(
    pa.table(
        {
            "id": [7],
            "input": [nested],
            "expected": [{"label": "a", "other": None}],
            "at": pa.array([10**18], pa.timestamp("ns")),
        }
    ),
    HERE / "nested.parquet",
    compression="zstd",
)
pq.write_table(
    pa.table({"input": pa.repeat(0, 20_000_000)}), HERE / "bomb.parquet", compression="zstd"
)
