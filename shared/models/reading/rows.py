"""Reading rows by a model's schema. Batches and requests both come through here, so a row is the same in either."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Literal

import numpy as np

from retentia.shared.data.dataset import Column, Table, fold, listed
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.columns import NO_CATEGORY, Values, number_categories
from retentia.shared.data.tables.grids import FileGrid, Grid
from retentia.shared.data.tables.reader import LONGEST_KEY
from retentia.shared.data.tables.roles import Cells
from retentia.shared.data.tables.values import date_order
from retentia.shared.models.reading.cells import INFINITE, BadCell, settled, value_of
from retentia.shared.models.reading.spelling import Names
from retentia.shared.spec.data import DataOptions


@dataclass
class Rows:
    """A grid's rows in a table's terms."""

    x: Values
    """As in `Dataset.x`. A cell that could not be read is missing, and an unknown category has the next free code."""
    table: Table
    """With the categories and formats that a batch has added."""
    keys: Cells
    is_empty: np.ndarray
    """Whether none of the row's features has a value."""
    bad_cells: dict[str, dict[int, tuple[str, BadCell]]] = field(default_factory=dict)
    """By column and row, each with its text."""
    unknown: dict[str, dict[int, str]] = field(default_factory=dict)
    """The categories that the table does not have, by column and row."""


class RowReader:
    """`options` are filled in from the schema. Only a batch adds to the table's categories."""

    def __init__(
        self, table: Table, schema: Schema, options: DataOptions, purpose: Literal["batch", "request"]
    ) -> None:
        self._table, self._schema, self._options, self._is_batch = table, schema, options, purpose == "batch"
        self._kinds = {fold(name): kind for name, kind in (options.columns or {}).items()}
        labels = [options.label or "", *(column.name for column in table.columns if column.kind == "label")]
        self._retired = {name for name, kind in self._kinds.items() if kind == "ignored"} | set(map(fold, labels))
        orders = {column.day_first for column in table.features} - {None}
        self._usual_order = orders.pop() if len(orders) == 1 else None

    def read(self, grid: Grid) -> Rows:
        features, positions = self._table.features, grid.positions
        key = positions.get(fold(self._schema.key)) if self._schema.key else None
        keys: Cells = [None] * grid.rows if key is None else grid.cells(key)
        keys = [text if text and len(text) <= LONGEST_KEY else None for text in keys]
        rows = Rows(np.zeros((grid.rows, 1 + len(features)), order="F"), self._table, keys, np.ones(grid.rows, bool))
        grown = {}
        for cell, column in enumerate(features, 1):
            position = None if fold(column.name) in self._retired else positions.get(fold(column.name))
            read = self._categories if column.kind == "category" else self._numbers
            grown[column], rows.x[:, cell] = read(column, grid, position, rows)
        rows.table = Table(self._table.name, [grown.get(column, column) for column in self._table.columns])
        return rows

    def lacking(self, present: set[str]) -> str | None:
        """What is wrong with rows that have just these columns, by their folded names."""
        strays = present - {fold(column.name) for column in self._table.columns}
        names, hints = list[str](), list[str]()
        for name in (
            column.name for column in self._table.features if fold(column.name) not in present | self._retired
        ):
            near = get_close_matches(fold(name), strays, n=1) if len(names) < 3 else []
            if fold(name) not in self._schema.optional or (near and not self._is_batch):
                names.append(name)
                hints += [f" Is {stray!r:.50} meant to be {name!r}?" for stray in near]
        return f"the columns {listed(names)}.{''.join(hints)}" if names else None

    def takes_as_missing(self, name: str, problem: BadCell) -> bool:
        """Infinity is missing, as in a run. So are words, where the user has asked by making the column a number."""
        return problem is INFINITE or (problem.option is None and self._kinds.get(fold(name)) == "number")

    def _numbers(self, column: Column, grid: Grid, position: int | None, rows: Rows) -> tuple[Column, Values]:
        if position is None:
            return column, np.full(grid.rows, np.nan)
        if column.is_date or (values := grid.numbers(position)) is None:
            column, values = self._parsed(column, grid.cells(position), grid, rows)
        for row in np.flatnonzero(np.isinf(values)).tolist():
            rows.bad_cells.setdefault(column.name, {})[row], values[row] = (str(values[row]), INFINITE), np.nan
        rows.is_empty &= np.isnan(values)
        if self._is_batch and not (column.is_date or column.is_grouped) and (np.abs(values) >= 1000).any():
            column = replace(column, is_grouped=True)
        return column, values

    def _parsed(self, column: Column, cells: Cells, grid: Grid, rows: Rows) -> tuple[Column, Values]:
        texts, order = [text for text in dict.fromkeys(cells) if text], self._options.day_first
        if column.is_date and column.day_first is None and order is not None:
            column = replace(column, day_first=order)
        if self._is_batch or self._schema.is_inherited:
            column = settled(column, texts, grid.mark, self._options.decimal is not None)
        order = next((one for one in (order, column.day_first, self._usual_order) if one is not None), None)
        as_written = replace(column, day_first=order)
        value: dict[str | None, float] = defaultdict(lambda: math.nan)
        bad: dict[str, BadCell] = {}
        for text in texts:
            try:
                value[text] = value_of(text, as_written, grid.mark)
            except BadCell as problem:
                bad[text] = problem
        is_asked_file = isinstance(grid, FileGrid) and not self._is_batch
        if is_asked_file and order is not None and len(bad) > 2 and date_order(texts) == (not order):
            for text in filter(
                None, value
            ):  # The whole file has its dates the other way round, so neither reading can be trusted.
                try:
                    value_of(text, replace(column, day_first=None), grid.mark)
                except BadCell as problem:
                    bad[text] = problem
        if bad:
            found = {row: (text, bad[text]) for row, text in enumerate(cells) if text in bad and row not in grid.faults}
            rows.bad_cells |= {column.name: found} if found else {}
        return column, np.array([value[text] for text in cells], np.float64)

    def _categories(self, column: Column, grid: Grid, position: int | None, rows: Rows) -> tuple[Column, Values]:
        cells: Cells = [None] * grid.rows if position is None else grid.cells(position)
        rows.is_empty &= np.array([cell is None for cell in cells], bool)
        texts, known = [cell or NO_CATEGORY for cell in cells], Names(column.categories)
        if self._is_batch:
            sound = [text for row, text in enumerate(texts) if row not in grid.faults] if grid.faults else texts
            new = [text for text in dict.fromkeys(sound) if known.find(text) is None]
            if new:
                counts = Counter(sound)
                names = known.merged({name: counts[name] for name in number_categories([*new])[1]})[0]
                column, known = replace(column, categories=tuple(names)), Names(names)
        codes = {text: known.find(text) for text in dict.fromkeys(texts)}
        if None in codes.values():
            rows.unknown[column.name] = {row: text for row, text in enumerate(texts) if codes[text] is None}
            codes = {text: len(column.categories) if code is None else code for text, code in codes.items()}
        return column, np.array([codes[text] for text in texts], np.float64)


def mark_of(options: DataOptions) -> str:
    return options.decimal or "."
