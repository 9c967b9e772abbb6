"""CSV in which users' text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(out := io.StringIO()).writerows(map(_no_formula, row) for row in rows)
    return out.getvalue()


def _no_formula(cell: Any) -> Any:
    text = json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell
    return f"'{text}" if isinstance(text, str) and re.match(r"\s*[-+=@]|[\t\r]", text) else text
