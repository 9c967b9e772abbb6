"""Reading the rows that are asked about."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import fold, source_error
from retentia.shared.data.tables import grids
from retentia.shared.data.tables import rows as table_files
from retentia.shared.data.tables.encoding import MAX_CATEGORIES, Encoding
from retentia.shared.data.tables.files import TableFile, open_table, tables_in
from retentia.shared.data.tree import shown
from retentia.shared.models.reading.queries.base import Query, QueryReader
from retentia.shared.models.reading.rows import RowReader, Rows, mark_of
from retentia.shared.spec.data import DataOptions

_FAR = 10  # So many times a column's whole range beyond it, a number is more likely in another unit.


class RowQueries(QueryReader):
    @property
    def _mark(self) -> str:
        return mark_of(self._options)

    def _queries(self, inputs: Any) -> Iterator[Query]:
        return (query for grid in self._grids(inputs) for query in self._rows(grid))

    def _grids(self, inputs: Any) -> Iterator[grids.Grid]:
        if grids.is_frame(inputs):
            yield grids.of_frame(inputs, self._mark)
        elif hasattr(inputs, "shape") and not hasattr(inputs, "to_dict"):
            yield grids.of_array(inputs, self._mark)
        else:
            is_one = grids.is_path(inputs) or hasattr(inputs, "keys") or not hasattr(inputs, "__iter__")
            items = [inputs] if is_one else list(inputs)
            if all(map(grids.is_path, items)):
                yield from (grid for item in items for grid in self._files(os.fspath(item)))
            elif any(hasattr(item, "keys") for item in items):
                yield grids.of_records([dict(item) if hasattr(item, "keys") else {} for item in items], self._mark)
            else:
                yield grids.of_array(items, self._mark)

    def _files(self, source: str) -> Iterator[grids.Grid]:
        (table,) = self._description.tables
        known = [fold(column.name) for column in table.columns]
        with self._opened(source) as (kind, path, _):
            if kind != "table":
                raise source_error(
                    "the model has learned a table. Give it a table's file, or rows by their columns' names."
                )
            for file in tables_in(path):
                name = shown(file.relative_to(path).as_posix()) if path.is_dir() else ""

                def open_with(options: DataOptions, file: Path = file, name: str = name) -> list[TableFile]:
                    return [TableFile(open_table(file, options, known), name, "")]

                if (lines := table_files.Rows(file, self._options.model_copy(update={"encoding": "utf-8"}))).is_records:
                    grid = grids.of_records([record for _, record in lines.records()], self._mark)
                    grid.first_number, grid.prefix = 1, name and f"{name}/"
                    yield grid
                else:
                    yield grids.FileGrid(grids.opened_as_written(open_with, self._options), self._mark)

    def _rows(self, grid: grids.Grid) -> Iterator[Query]:
        (table,), encoding = self._description.tables, self._description.encoding
        assert encoding
        grid.name_by(table, self._schema.identifying)
        reader = RowReader(table, self._schema, self._options, "request")
        errors = _lacking(grid, reader) | grid.faults
        rows, warnings = reader.read(grid), defaultdict[int, list[str]](list)
        for name, cells in rows.bad_cells.items():
            for row, (text, problem) in cells.items():
                if not reader.takes_as_missing(name, problem):
                    errors.setdefault(row, f"column {name!r} holds {text!r:.40}, which {problem}")
                else:
                    warnings[row].append(f"Column {name!r} holds {text!r:.40}, which was taken as missing.")
        for row in np.flatnonzero(rows.is_empty).tolist():
            errors.setdefault(row, "has no value in any column that the model has learned")
        for row, text in self._novelties(rows, encoding):
            warnings[row].append(text)
        names, places = [self._schema.key, *(column.name for column in table.features)], grid.positions
        written = {n: grid.cells(places[fold(n)]) for n in names if self.may_be_kept and n and fold(n) in places}
        for row, (name, x) in enumerate(zip(grid.ids(rows.keys), encoding.ranked(rows.x), strict=True)):
            if row in errors:
                yield Query(name, error=errors[row])
            else:
                copy = {column: own[row] for column, own in written.items()} if written else None
                yield Query(name, x, warning=" ".join(warnings[row]) if row in warnings else None, row=copy)

    def _novelties(self, rows: Rows, encoding: Encoding) -> Iterator[tuple[int, str]]:
        """The rows with a value that the model cannot place. Among very many categories, a new one is usual."""
        has_ranges = self._options.numbers == "quantile" and not self._schema.is_inherited
        for cell, column in enumerate(rows.table.features, 1):
            if len(column.categories) <= MAX_CATEGORIES:
                for row, text in rows.unknown.get(column.name, {}).items():
                    yield row, f"The model has never seen {text!r:.40} in column {column.name!r}."
            if column.kind == "number" and has_ranges and not column.is_date and (gain := encoding.gain[0, cell]):
                low, high = encoding.knots[0, cell, [0, -1]] / gain + encoding.centre[0, cell]
                for row in np.flatnonzero(abs(rows.x[:, cell] - (low + high) / 2) > _FAR * (high - low)).tolist():
                    yield row, f"The number in column {column.name!r} lies far outside all that the model has seen."


def _lacking(grid: grids.Grid, reader: RowReader) -> dict[int, str]:
    """The error of each record that lacks a column. If a table lacks one, it is refused as a whole."""
    present = set(grid.positions)
    if not grid.is_records:
        if lacking := reader.lacking(present):
            raise source_error(f"the rows lack {lacking}")
        return {}
    none = frozenset[str]()
    found = {absent: reader.lacking(present - absent) for absent in {none, *grid.absent.values()}}
    lacks = ((row, found[grid.absent.get(row, none)]) for row in range(grid.rows if any(found.values()) else 0))
    return {row: f"lacks {text} Give null for a value that is missing" for row, text in lacks if text}
