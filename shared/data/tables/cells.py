"""Opening a table as text cells. Every line with anything on it is the header, a sample, or listed as skipped.

What the cells mean is decided in columns.py.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Ids, Reading, Skipped, as_ids, fold, source_error
from retentia.shared.data.limits import MAX_COLUMNS
from retentia.shared.data.tables.headers import find_header, is_value, name_columns
from retentia.shared.data.tables.rows import Row, Rows
from retentia.shared.data.tables.values import split_unit
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

_ALL_PLAIN = re.compile(r"(?:(?:-?[0-9]{1,100}(?:\.[0-9]+)?(?:[eE][-+]?[0-9][0-9]?)?)?\0)*+")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_ROWS_SAMPLED, _CELLS_PER_CHUNK = 200, 200_000
_MOST_RAGGED = 0.05


class Sheet:
    """One file's trimmed cells, by column. `lines` has each row's line in the file.

    A model gives the folded names of its `known` columns, which are none at first. Its ragged rows then keep their
    places, so that each can be answered for, and a row of units is no sample.
    """

    rows_of: ClassVar[type[Rows]] = Rows
    has_remarks: ClassVar[bool] = True
    """Whether a line may be a footnote, a row of units or a sum, and so no sample."""

    def __init__(self, path: Path, options: DataOptions, known: Collection[str] | None = None) -> None:
        self.path, self.skipped, self.readings = path, list[Skipped](), list[Reading]()
        self.options = options
        self.ragged: dict[int, str] = {}
        """What is wrong with a row that has too many or too few cells, by its line."""
        self.first_id = 1
        """The number of the first row, where rows go by their numbers."""
        self._keeps_all, source = known is not None, self.rows_of(path, options)
        self._seen, self.is_records = 0, source.is_records
        rows = self._filled(source, 0 if source.names_its_columns else options.skip_rows or 0)
        top = list(islice(rows, _ROWS_SAMPLED))
        self.separator = source.separator
        if (width := max((len(cells) for _, cells in top), default=0)) > MAX_COLUMNS:
            raise source_error(f"{path.name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
        cells = [row for _, row in top]
        start, has_header = (0, True) if source.names_its_columns else self._find_header(cells, known or ())
        for line, _ in top[:start]:
            self.skip(line, "above the header")
        if top and not has_header and options.header is None and not known:
            text = f"{path.name} was read with no header, since its first row is like the others."
            self.readings.append(Reading(text=text, other={"data.header": True}, other_title="It has a header"))
        header = top[start][1] if has_header and top else []
        body = top[start + bool(header) :]
        # A row or two that are longer than a known header are ragged, and no sign of a column without a name.
        below = [] if known and header and len(body) < 3 else [cells for _, cells in body]
        self.names, self.unnamed = name_columns(header, below)
        may_have_units = self._keeps_all and self.has_remarks and header and not source.names_its_columns
        if may_have_units and _begins_with_units(below):
            self.skip(body.pop(0)[0], "a row of units")
        self._store(self._samples(chain(body, rows), header, source.names_its_columns))
        if not self._keeps_all:
            self.check_ragged()
        if self.has_remarks:
            self._drop_total()
        # A separator at each line's end makes an empty column with no name.
        while len(self.names) > 1 and self.names[-1] in self.unnamed and not self._columns[-1].any():
            del self.names[-1], self._columns[-1]

    @property
    def rows(self) -> int:
        return len(self.lines)

    def column(self, position: int) -> list[str | None]:
        return [cell or None for cell in self._columns[position].tolist()]

    def plain_numbers(self, position: int) -> NDArray[np.float64] | None:
        """If every cell is empty or a number as programs write it. Most are, and this is many times as fast."""
        cells = self._columns[position].tolist()
        if not any(cells) or not _ALL_PLAIN.fullmatch("\0".join(cells) + "\0"):
            return None
        return np.array([float(cell or "nan") for cell in cells])

    def add_constant(self, name: str, value: str) -> None:
        self.names.append(name)
        self._columns.append(as_ids(np.full(self.rows, value, object)))

    def where(self, line: int) -> str:
        return f"{self.path.name}, line {line}"

    def skip(self, line: int, reason: str) -> None:
        self.skipped.append(Skipped(path=self.where(line), reason=reason))

    def check_ragged(self) -> None:
        """Refuses a file with so many ragged rows that the fault is not in them."""
        if len(self.ragged) > max(2, _MOST_RAGGED * self._seen):
            line, problem = next(iter(self.ragged.items()))
            raise InputError(
                "data.separator",
                f"line {line} of {self.path.name} has {problem}, and {len(self.ragged) - 1:,} more lines "
                f"do not have {len(self.names)} either. Name the separator, or put quotes around cells that hold it.",
            )

    def _find_header(self, top: list[list[str]], known: Collection[str]) -> tuple[int, bool]:
        return find_header(top, self.options, known)

    def _filled(self, source: Rows, skipped: int) -> Iterator[Row]:
        for line, cells in source:
            cells = [cell.strip(" \t\u00a0") for cell in cells]
            if any(cells) and 0 < line <= skipped:
                self.skip(line, "above the header")
            elif any(cells) or self._keeps_empty(source, cells):
                yield line, cells

    def _keeps_empty(self, source: Rows, cells: list[str]) -> bool:
        return self._keeps_all and source.names_its_columns

    def _samples(self, rows: Iterator[Row], header: list[str], trusted: bool) -> Iterator[Row]:
        width, again = len(self.names), [fold(name) for name in header if name]
        least = width - next((at for at, name in enumerate(reversed(self.names)) if name not in self.unnamed), 0)
        for line, cells in rows:
            filled, self._seen = len(cells) - cells.count(""), self._seen + 1
            if trusted:
                yield line, cells
            elif filled == 1 and self.has_remarks and _is_note(cells[0], width, self._keeps_all):
                self.skip(line, "a note, with no other cell")
            elif (
                filled == len(again)
                and fold(cells[0] or cells[1]) == again[0]
                and list(map(fold, filter(None, cells))) == again
            ):
                self.skip(line, "the header again")
            elif len(cells) == width:
                yield line, cells
            elif len(cells) >= least and not any(cells[width:]):
                yield line, (cells + [""] * width)[:width]
            else:
                gap = abs(len(cells) - width)
                size = "a cell" if gap == 1 else f"{gap} cells"
                self.ragged[line] = f"{size} too {'many' if len(cells) > width else 'few'}"
                if self._keeps_all:
                    yield line, (cells + [""] * width)[:width]
                else:
                    self.skip(line, self.ragged[line])

    def _store(self, rows: Iterator[Row]) -> None:
        """Keeps the cells as NumPy's strings, which take a quarter of the memory of Python's."""
        width, lines, chunks = len(self.names), [np.empty(0, np.int64)], list[list[Ids]]()
        chunks.append([as_ids(np.empty(0, object))] * width)
        while chunk := list(islice(rows, max(1, _CELLS_PER_CHUNK // max(width, 1)))):
            numbers, cells = zip(*chunk, strict=True)
            lines.append(np.array(numbers))
            chunks.append([np.array(column, np.dtypes.StringDType()) for column in zip(*cells, strict=True)])
        self.lines = np.concatenate(lines)
        self._columns = [np.concatenate([chunk.pop(0) for chunk in chunks]) for _ in range(width)]

    def _drop_total(self) -> None:
        """A last row that begins with "Total", where no other row does, is a spreadsheet's sum and no sample."""
        first = next((column for column in self._columns if self.rows and column[-1]), None)
        if first is not None and _TOTAL.fullmatch(first[-1]) and Counter(first.tolist())[first[-1]] == 1:
            self.skip(int(self.lines[-1]), "a row of totals")
            self.lines, self._columns = self.lines[:-1], [column[:-1] for column in self._columns]


def _begins_with_units(rows: list[list[str]]) -> bool:
    """Whether the first row has words above numbers, and nothing that a sample would have."""
    if len(rows := [row for row in rows[:20] if len(row) == len(rows[0])]) < 3:
        return False
    words, others = 0, 0
    for first, *below in (column for column in zip(*rows, strict=True) if column[0]):
        if first in below or any(map(str.isdigit, first[:1])) or (is_value(first) and first != "-"):
            return False
        filled = [split_unit(cell)[0] for cell in below if cell]
        is_numeric = 2 * sum(map(is_value, filled)) > len(filled)
        words, others = words + is_numeric, others + (not is_numeric)
    return words > bool(others)


def _is_note(first: str, width: int, needs_words: bool) -> bool:
    """Whether a row with only this cell is a footnote, a comment or a heading. One plain word may be a short row."""
    marked = first.startswith(("#", "*", "†", "//")) or ":" in first
    is_wide = width > 3 and not needs_words
    return width > 1 and bool(first) and not is_value(first) and (marked or (width > 2 and (" " in first or is_wide)))
