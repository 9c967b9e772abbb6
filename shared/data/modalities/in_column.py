"""Modalities whose samples may come as the cells of one column of a table, beside their labels and ids."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Column, Dataset, Indices, Reading, Sample, Skipped, fold, listed
from retentia.shared.data.modalities.base import Array, Modality, Opened, Shape
from retentia.shared.data.tables import grids
from retentia.shared.data.tables.columns import IDENTIFIER, is_named_as_id, is_prose, number_categories
from retentia.shared.data.tables.files import TableFile, open_tables, tables_in
from retentia.shared.data.tables.headers import LABEL_NAMES, is_value
from retentia.shared.data.tables.reader import TableReader, column_named
from retentia.shared.data.tables.roles import MAX_CLASSES, NO_LABEL, Cells, are_classes, label_cells, read_labels
from retentia.shared.data.tables.verbatim import MemorySheet, VerbatimSheet
from retentia.shared.errors import InputError
from retentia.shared.results.events import Report
from retentia.shared.spec.data import ColumnKind, DataOptions

LEFT_OUT = "not the label"
_LABEL_WORDS = re.compile("label|class|target|categor|intent|topic|sentiment")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}")
_ROWS_SAMPLED = 200


class InColumn(Modality):
    kind: ClassVar[ColumnKind]
    """That of the column."""

    def column(self, table: "ColumnReader", options: DataOptions, is_stated: bool) -> str:
        """The column that holds the samples. Unless the modality `is_stated`, that must be plain."""
        raise NotImplementedError

    def can_read(self, source: Opened) -> bool:
        return source.kind == "table" or super().can_read(source)

    def claims(self, source: Opened, options: DataOptions) -> bool:
        """A table is claimed if that column is its only input, by its first rows."""
        if source.kind != "table":
            return super().claims(source, options)
        try:
            file = TableFile(VerbatimSheet(tables_in(source.path)[0], options, most_rows=_ROWS_SAMPLED), "", "")
            table = ColumnReader([file], options)
            return not table.others(self.column(table, options, is_stated=False))
        except InputError:
            return False  # Whoever reads it will say why.

    def read(self, source: Opened, options: DataOptions, report: Report, shape: Shape | None = None) -> Dataset:
        if source.kind != "table":
            return super().read(source, options, report, shape)
        files, skipped, readings = _open(source.path, options)
        for file in files:
            file.sheet.check_ragged()
        data = self._dataset(files, options, shape)
        return replace(data, skipped=skipped + data.skipped, readings=readings + data.readings)

    def samples_at(self, source: Opened, options: DataOptions) -> Iterator[Sample]:
        if source.kind != "table":
            yield from super().samples_at(source, options)
            return
        for path in tables_in(source.path):
            name = path.relative_to(source.path).as_posix() if source.path.is_dir() else ""
            yield from self._asked([TableFile(VerbatimSheet(path, options), name, "")], options)

    def read_rows(self, rows: Any, test: Any, options: DataOptions, shape: Shape | None = None) -> Dataset | None:
        train, held_out = _sheet_of(rows), _sheet_of(test)
        if train is None:
            return None
        if held_out is None:
            return self._dataset([TableFile(train, "", "")], options, shape)
        files = [TableFile(train, "train", "", "train"), TableFile(held_out, "test", "", "test")]
        return self._dataset(files, options, shape)

    def claims_rows(self, rows: Any, options: DataOptions) -> bool:
        """`claims`, for a data frame or records."""
        try:
            table = (sheet := _sheet_of(rows)) and ColumnReader([TableFile(sheet, "", "")], options)
            return bool(table and not table.others(self.column(table, options, is_stated=False)))
        except InputError:
            return False

    def samples_of(self, values: Any, options: DataOptions) -> Iterator[Sample]:
        sheet = _sheet_of(values)
        return self._asked([TableFile(sheet, "", "")], options) if sheet else super().samples_of(values, options)

    def _asked(self, files: list[TableFile], options: DataOptions) -> Iterator[Sample]:
        """A request's column may have any name."""
        table = ColumnReader(files, options)
        own = options if table.has(options.text) else options.model_copy(update={"text": None})
        return self._samples(table, self.column(table, own, is_stated=True))

    def _samples(self, table: "ColumnReader", column: str) -> Iterator[Sample]:
        for name, value, (line, where, fault) in zip(
            table.ids(column), table.values(column), table.places, strict=True
        ):
            sample = Sample(name, error=f"has {fault}", where=where) if fault else self.parsed(name, value, where)
            yield sample._replace(line=line)

    def _dataset(self, files: list[TableFile], options: DataOptions, shape: Shape | None) -> Dataset:
        table = ColumnReader(files, options)
        column = self.column(table, options, is_stated=True)
        samples = self.checked(self._samples(table, column), shape)
        return replace(table.dataset(Column(column, self.kind), samples, self.stack(samples)), modality=self.name)


class ColumnReader(TableReader):
    """Finds the roles of the columns beside the one that holds the samples. Any that has none is left out."""

    def __init__(self, files: list[TableFile], options: DataOptions) -> None:
        for file in (one for one in files if set(map(fold, one.sheet.names)) != set(map(fold, files[0].sheet.names))):
            raise InputError("data.source", f"{file.name} has other columns than {files[0].name}. Give them the same.")
        super().__init__(files, options)
        self._by_fold = {fold(name): name for name in self._names}

    @property
    def candidates(self) -> dict[str, Cells]:
        """The first cells of each column that the options have given no other role."""
        options = self._options
        roles = (options.label, options.task_column, options.time_column, options.group)
        taken = {*self._kinds, *(fold(name) for name in roles if name)}
        sheet = self._sheets[0]
        return {
            name: sheet.column(at)[:_ROWS_SAMPLED] for at, name in enumerate(sheet.names) if fold(name) not in taken
        }

    @property
    def places(self) -> Iterator[tuple[tuple[str, int], str, str | None]]:
        """Each row's file and line, the same in words, and what is wrong with its cells."""
        for file in self._files:
            sheet = file.sheet
            yield from (((file.name, n), sheet.where(n), sheet.ragged.get(n)) for n in sheet.lines.tolist())

    def has(self, name: str | None) -> bool:
        return fold(name or "") in self._by_fold

    def named(self, name: str, field: str) -> str:
        return column_named(name, self._by_fold, field)

    def values(self, name: str) -> Iterator[Any]:
        for sheet, at in zip(self._sheets, self._positions, strict=True):
            assert isinstance(sheet, VerbatimSheet)
            yield from sheet.values(at[fold(name)])

    def ids(self, column: str) -> list[str]:
        keys = (self._cells(name) for name in self.candidates if name != column and self._is_identifier(name))
        return self._ids(keys).tolist()

    def others(self, column: str) -> list[str]:
        """The columns that a table's reader would learn from, beside this one."""
        names = [name for name in self.candidates if name != column]
        self._splits(roles := dict[str, str]())
        names = [name for name in names if name not in roles and not self._is_identifier(name)]
        label = None if self._options.label else self._guess(names)
        stated = [name for name, kind in self._kinds.items() if kind != "ignored" and self.has(name)]
        return [name for name in names if name != label and any(self._cells(name))] + stated

    def dataset(self, column: Column, samples: Sequence[Sample], x: Array) -> Dataset:
        """`x` has those of the rows' `samples` that could be read."""
        self._column, self._is_sound = column, np.array([not one.error for one in samples])
        self._kinds[fold(column.name)] = "ignored"
        self._sheets[0].skipped += [Skipped(path=one.where, reason=one.error) for one in samples if one.error]
        data = self.read()
        rows = (np.cumsum(self._is_sound) - 1)[data.x[:, 0].astype(np.int64)]
        return replace(data, x=x[rows], tables=[], columns=data.tables[0].columns)

    def _is_identifier(self, name: str) -> bool:
        if _LABEL_WORDS.search(fold(name)):
            return False
        cells = [cell for cell in self._cells(name) if cell]
        has_digits = all(re.search(r"\d", cell) and not _DATE.match(cell) for cell in cells[:_ROWS_SAMPLED])
        is_key = len(set(cells)) == self._rows > 2 and has_digits and not is_prose(cells)
        return is_named_as_id(name) or name in self._sheets[0].unnamed or is_key

    def _guess(self, names: list[str]) -> str | None:
        """A column that is named as labels are, or else the last that holds classes. A lone one may hold any words."""
        named = [name for name in names if fold(name) in LABEL_NAMES]
        for name in reversed(named or [name for name in names if _LABEL_WORDS.search(fold(name))]):
            return name
        for name in reversed(names):
            classes = number_categories(self._cells(name))[1]
            if not classes or _DATE.match(classes[0]) or is_prose([cell for cell in self._cells(name) if cell]):
                continue
            is_measured = all(map(is_value, classes)) and not all(map(str.isdecimal, classes)) and len(classes) > 2
            if not is_measured and (are_classes(classes, self._rows) or len(names) == 1):
                return name
        return None

    def _label(self, names: list[str], by_fold: dict[str, str]) -> str | None:
        if self._options.label or self._files[0].label:
            return super()._label(names, by_fold)
        names = [name for name in names if fold(name) not in self._kinds and not self._is_identifier(name)]
        if (label := self._guess(names)) and fold(label) not in LABEL_NAMES:
            text = f"The label was taken to be the column {label!r}. Name it in data.label to confirm that, or another."
            other = {"data.label": label}
            self._readings.append(Reading(text=text, warns=len(names) > 1, other=other, other_title="That is right"))
        return label

    def _classes(self, label: str | None) -> tuple[Indices, list[str]]:
        """One class, or one sample of each, is no sign of a wrong column here."""
        if label is None:
            return np.full(self._rows, UNLABELLED), []
        if label == self._column.name:
            raise InputError("data.label", f"{label!r} holds the samples. Name another column, or {NO_LABEL}.")
        cells = [cell if is_sound else None for cell, is_sound in zip(self._cells(label), self._is_sound, strict=True)]
        cells, readings = label_cells(label, cells, self._options)
        self._readings += readings
        y, classes = number_categories(cells)
        return (y, classes) if len(classes) <= MAX_CLASSES else read_labels(label, cells)

    def _features(self, label: str | None, roles: dict[str, str]) -> tuple[list[Column], Array]:
        """In place of the features, each row's position."""

        def column(name: str) -> Column:
            if name in (label, self._column.name):
                return Column(name, "label") if name == label else self._column
            why = "as asked" if fold(name) in self._kinds else IDENTIFIER if self._is_identifier(name) else LEFT_OUT
            return Column(name, "ignored", note=roles.get(name, why))

        columns = list(map(column, self._names))
        if unused := [repr(one.name) for one in columns if one.note == LEFT_OUT]:
            self._readings.append(Reading(text=f"Only {self._column.name!r} is learned from, not {listed(unused)}."))
        return columns, np.arange(self._rows)[:, None]


def _open(path: Path, options: DataOptions) -> tuple[list[TableFile], list[Skipped], list[Reading]]:
    opener = partial(VerbatimSheet, options=options)
    return open_tables(tables_in(path), options, path if path.is_dir() else None, opener=opener)


def _sheet_of(rows: Any) -> MemorySheet | None:
    """The rows of a data frame, of a dict of columns, or of records."""
    if grids.is_frame(rows):
        return MemorySheet(grids.of_frame(rows, "."))
    if isinstance(rows, Mapping) and "x" not in rows:
        lengths = {len(one) if isinstance(one, list | tuple) or np.ndim(one) else None for one in rows.values()}
        is_columns = len(lengths) == 1 and None not in lengths
        grid = grids.MemoryGrid(rows.items(), lengths.pop() or 0, ".") if is_columns else grids.of_records([rows], ".")
        return MemorySheet(grid)
    is_listed = isinstance(rows, list | tuple) or hasattr(rows, "column_names")  # As Hugging Face's data sets have.
    if is_listed and len(rows) and all(isinstance(row, Mapping) for row in rows):
        return MemorySheet(grids.of_records(list(rows), "."))
    return None
