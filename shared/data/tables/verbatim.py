"""Tables whose cells are samples, such as texts. No line of one is taken for a footnote or a sum."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import fold, source_error, suffix_of
from retentia.shared.data.tables.cells import Sheet
from retentia.shared.data.tables.columns import words_in
from retentia.shared.data.tables.grids import MemoryGrid
from retentia.shared.data.tables.headers import LABEL_NAMES
from retentia.shared.data.tables.rows import (
    FROM_PARQUET,
    TEXT_SUFFIX,
    Row,
    Rows,
    parquet_columns,
    parsed_rows,
    query_parquet,
)
from retentia.shared.spec.data import DataOptions

A_LIST = "[0]"
"""Stands for a cell that is a list of numbers, which `values` gives without a detour through text."""
_LIST_TYPE = re.compile(r"(FLOAT|DOUBLE|U?\w*INT\w*|DECIMAL\(.*\))\[\d*\]")
_WHOLE_LINES = {"delimiter": "\x1f"}
_EVEN = 0.9


class VerbatimRows(Rows):
    """A file may have a single column, whose commas then separate nothing."""

    def _dialect(self, lines: list[str], separators: list[str]) -> dict[str, Any]:
        dialect = super()._dialect(lines, [one for one in separators if one != " " or self._options.separator])
        if dialect.get("quotechar") == "'":  # In a sentence that is an apostrophe.
            dialect = {"delimiter": dialect["delimiter"]}
        unquoted = dialect | {"quoting": csv.QUOTE_NONE}  # As most programs write tabs.
        if dialect["delimiter"] == "\t" and _even_rows(lines, unquoted) > _even_rows(lines, dialect):
            dialect = unquoted
        rows, is_plain = parsed_rows(lines, dialect), self._suffix == TEXT_SUFFIX
        if self._options.separator or (rows and len(rows[0]) > 1 and not is_plain):
            return dialect
        body = rows[next((at for at, row in enumerate(rows) if len(row) > 1), len(rows)) :]  # Below any title.
        is_even = len(body) > 1 and sum(len(row) == len(body[0]) for row in body) >= _EVEN * len(body)
        is_wordy = is_even and (any(map(_is_sentence, body[0])) or (is_plain and ", " in lines[0]))
        if is_even and (dialect["delimiter"] == "\t" or not is_wordy):
            return dialect
        return _WHOLE_LINES | ({"quoting": csv.QUOTE_NONE} if is_plain else {})

    def _parquet_cell(self, column: str, kind: str) -> str:
        return f"'{A_LIST}'" if _LIST_TYPE.fullmatch(kind) else super()._parquet_cell(column, kind)


class VerbatimSheet(Sheet):
    """Ragged and empty rows keep their places, so that each can be answered for."""

    rows_of, has_remarks = VerbatimRows, False

    def __init__(self, path: Path, options: DataOptions, most_rows: int | None = None) -> None:
        self._most_rows = most_rows
        super().__init__(path, options, known=())
        if not self.rows:
            raise source_error(f"{path.name} has no rows.")

    def values(self, position: int) -> Iterable[Any]:
        """A column's cells: text, or a Parquet file's lists."""
        kinds = list(parquet_columns(self.path).values()) if suffix_of(self.path) == ".parquet" else []
        if position < len(kinds) and _LIST_TYPE.fullmatch(kinds[position]):
            return (cell for (cell,) in query_parquet(self.path, f"SELECT #{position + 1} {FROM_PARQUET}"))
        return self.column(position)

    def _filled(self, source: Rows, skipped: int) -> Iterator[Row]:
        return islice(super()._filled(source, skipped), self._most_rows)

    def _keeps_empty(self, source: Rows, cells: list[str]) -> bool:
        return source.names_its_columns or (len(cells) == 1 and suffix_of(self.path) != TEXT_SUFFIX)

    def _find_header(self, top: list[list[str]], known: Collection[str]) -> tuple[int, bool]:
        """Among words alone, the first row is a sample if it has a sentence, or a label that comes again below."""
        named = {*LABEL_NAMES, "text", *(fold(name) for name in (self.options.text, self.options.label) if name)}
        for start, row in enumerate(top[:20] if self.options.header is not False else []):
            if named & set(map(fold, row)) and (len(row) > 1 or not start):
                return start, True
        start, has_header = super()._find_header(top, known)
        if self.options.header is not None or not top:
            return start, has_header
        if not has_header or any(map(_is_sentence, top[0] if len(top[0]) > 1 else [])):
            start = 0  # What looked like a title is a text with no label.
        first, *body = top[start:]
        if len(first) == 1:
            return start, suffix_of(self.path) != TEXT_SUFFIX and words_in(first[0]) < 3 and first[0][-1:].isalnum()
        columns = [Counter(row[at] for row in body if at < len(row) and row[at]) for at in range(len(first))]
        if any(cell in column for cell, column in zip(first, columns, strict=True)):
            return start, False
        # A survey's header is a question, but then a column of classes has a name that is none of them.
        names_classes = any(2 * len(column) < column.total() for column in columns)
        return start, has_header and (names_classes or len(first) > 2 or not any(map(_is_sentence, first)))


class MemorySheet(VerbatimSheet):
    """A program's rows, which count from 0."""

    def __init__(self, grid: MemoryGrid) -> None:
        self._grid, self.names, self.lines, self.first_id = grid, grid.names, np.arange(grid.rows), 0
        self.path, self.skipped, self.readings, self.ragged, self.unnamed = Path("rows"), [], [], {}, set()
        self._cells: dict[int, list[str | None]] = {}

    def where(self, line: int) -> str:
        return f"row {line}"

    def values(self, position: int) -> Iterable[Any]:
        return self._grid.values(position) if self._holds_lists(position) else self.column(position)

    def column(self, position: int) -> list[str | None]:
        if position not in self._cells:
            self._cells[position] = [A_LIST] * self.rows if self._holds_lists(position) else self._grid.cells(position)
        return self._cells[position]

    def _holds_lists(self, position: int) -> bool:
        return any(map(_is_list, self._grid.values(position)[:20]))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _is_sentence(cell: str) -> bool:
    return words_in(cell) > 3 or cell.rstrip().endswith((".", "?", "!", "。", "？"))


def _even_rows(lines: list[str], dialect: dict[str, Any]) -> int:
    widths = [len(row) for row in parsed_rows(lines, dialect)]
    return max(map(widths.count, set(widths) - {1}), default=0)
