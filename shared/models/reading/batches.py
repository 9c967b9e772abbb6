"""A batch in a model's terms: its classes, columns and categories are the model's, followed by any new ones."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import (
    UNLABELLED,
    Dataset,
    Skipped,
    Table,
    as_ids,
    fold,
    listed,
    number_groups,
    source_error,
)
from retentia.shared.data.description import DataDescription, describe
from retentia.shared.data.images.arrays import Prepare
from retentia.shared.data.images.large import rows_of
from retentia.shared.data.images.npz import read_npz
from retentia.shared.data.reading import arrays_in, opened, tables_in
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.files import TableFile, known_table, open_tables
from retentia.shared.data.tables.growth import grown_encoding
from retentia.shared.data.tables.roles import Cells
from retentia.shared.data.tasks.split import Task, TaskSequence
from retentia.shared.models.reading.digests import coincidence
from retentia.shared.models.reading.grids import FileGrid, Grid, opened_as_written
from retentia.shared.models.reading.images import ImageReader
from retentia.shared.models.reading.rows import mark_of
from retentia.shared.models.reading.spelling import Names
from retentia.shared.models.reading.tables import TableBatch
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions


@dataclass(frozen=True)
class Batch:
    data: Dataset
    """Without the source's own test set. Its `notes` are for the user."""
    schema: Schema
    """As the batch has grown it."""
    keys: Cells
    """Each row's own, if it has one."""


class BatchReader:
    """`known` is what the model has learned so far, with its schema; it is None before the first batch."""

    def __init__(self, known: DataDescription | None, options: DataOptions) -> None:
        self._known, self._classes = known, known.classes if known else []
        self.schema = (known and known.input_schema) or Schema()
        self.options = self.schema.filled_in(options)
        self.table = known.tables[0] if known and known.tables else None

    def read_path(self, source: str, places: DataPaths, report: Report) -> Batch:
        with opened(self.options.model_copy(update={"source": source}), places) as (kind, path, cache):
            self._check_modality(kind == "table")
            if kind == "table":
                return self._read_tables(path)
            if kind == "npz":
                return self.read_arrays(
                    lambda prepare: read_npz(arrays_in(path), self.options.side, self.options.fitting, prepare)
                )
            reader = ImageReader(self.schema, self.options)
            return self._batch(reader.read_folder(path, self._classes, cache, report), reader.schema)

    def read_arrays(
        self, read: Callable[[Prepare], Dataset], as_grid: Callable[[Dataset], Grid] | None = None
    ) -> Batch:
        """Of what `read` gives, which puts each image through its argument. If that is rows, `as_grid` takes them."""
        data = (reader := ImageReader(self.schema, self.options)).read_arrays(read)
        if data.classes == ["-1", "1"] and self._classes and "-1" not in self._classes:  # Here -1 means no label.
            data = replace(data, y=data.y - 1, classes=["1"])
        self._check_modality(bool(data.tables))
        if not (data.tables and as_grid):
            return self._batch(data, reader.schema)
        return self.read_grid(as_grid(data), data)

    def read_grid(self, grid: Grid, beside: Dataset | None = None, title: str = "rows") -> Batch:
        """`beside` has the rows' labels, test set and groups, if those are in no columns."""
        self._check_modality(True)
        if self.table:
            grid.name_by(self.table, self.schema.identifying)
        labels = None
        if beside and not grid.may_hold_labels:
            labels = [None if label == UNLABELLED else beside.classes[label] for label in beside.y.tolist()]
        rows = TableBatch(grid, self.table or Table(title, []), self.schema, self.options, self._classes, labels)
        data, schema = replace(rows.data, group=number_groups(rows.groups) if rows.groups else None), rows.schema
        if beside:
            group = data.group if beside.group is None else beside.group[rows.kept]
            data = replace(data, is_test=data.is_test | beside.is_test[rows.kept], group=group)
        if isinstance(grid, FileGrid):
            is_test = np.repeat(
                [file.split not in (None, "train") for file in grid.files], [f.sheet.rows for f in grid.files]
            )
            data = replace(data, is_test=data.is_test | is_test[rows.kept], skipped=grid.skipped)
        if not self.table:
            schema = schema.model_copy(update={"coincidence": coincidence(np.asarray(data.x[:, 1:], np.float64))})
        return self._batch(data, schema, rows.keys)

    def open_grid(self, path: Path) -> FileGrid:
        """The tables at this path, which is a file or a folder."""
        names = [fold(column.name) for column in self.table.columns] if self.table else []

        def open_with(options: DataOptions) -> tuple[list[TableFile], list[Skipped]]:
            return open_tables(tables_in(path), options, path if path.is_dir() else None, names)[:2]

        files, skipped = opened_as_written(open_with, self.options)
        return FileGrid(files, mark_of(self.options), skipped)

    def _read_tables(self, path: Path) -> Batch:
        first = (grid := self.open_grid(path)).files[0]
        for file in grid.files:
            file.sheet.check_ragged()
        if not self.table:
            kinds = known_table(first.sheet.path).kinds | (self.options.columns or {})
            self.options = self.options.model_copy(
                update={"label": self.options.label or first.label, "columns": kinds}
            )
        return self.read_grid(grid, title=known_table(first.sheet.path).title)

    def _check_modality(self, is_table: bool) -> None:
        if self._known and is_table != bool(self.table):
            wanted = "a table" if self.table else "images"
            raise source_error(f"the model has learned {self._known.modality}. Give it {wanted}.")

    def _batch(self, data: Dataset, schema: Schema, keys: Cells | None = None) -> Batch:
        notes, taken = [*data.notes], np.flatnonzero(~data.is_test)
        if data.is_test.any():
            notes.append(f"Its test set, of {data.is_test.sum():,} samples, was left out, so that you can score on it.")
        if data.skipped:
            notes.append(f"Skipped: {listed([f'{one.path} ({one.reason})' for one in data.skipped])}.")
        counts = Counter(data.y[taken].tolist())
        present = {name: counts[label] for label, name in enumerate(data.classes) if counts[label]}
        classes, places = Names(self._classes).merged(present)
        if others := [f"{name} as {classes[at]}" for name, at in places.items() if fold(name) != fold(classes[at])]:
            notes.append(f"Labels that are a class in another spelling were read as that: {listed(others, 10)}.")
        codes = np.array([*(places.get(name, UNLABELLED) for name in data.classes), UNLABELLED])
        kept = Dataset(
            rows_of(data.x, taken),
            codes[data.y[taken]],
            classes,
            data.is_test[taken],
            tables=data.tables,
            names=as_ids(np.array(distinct_ids(data.ids[taken].tolist()), object)),
            notes=notes,
            group=None if data.group is None else data.group[taken],
        )
        return Batch(kept, schema, [keys[row] for row in taken] if keys else [None] * len(taken))


def grown_description(known: DataDescription | None, schema: Schema, new: Dataset, spec: Spec) -> DataDescription:
    """The description after a batch's `new` samples. The first settle how samples are scaled, and others add to it."""
    schema = schema.model_copy(update={"revision": schema.revision + 1})
    changes: dict[str, Any] = {"classes": new.classes, "tables": new.tables, "input_schema": schema}
    if known is None:
        first = TaskSequence(new, [Task("", [], rows := np.arange(len(new.y)), rows[:0])], [])
        known, changes["tasks"] = describe(first, with_colours=spec.model.standardise == "data"), []
    elif known.encoding:
        x, by_quantile = np.asarray(new.x, np.float64), spec.data.numbers == "quantile"
        changes["encoding"] = grown_encoding(known.encoding, new.tables[0], x, by_quantile)
    return known.model_copy(update=changes)


def distinct_ids(ids: list[str]) -> list[str]:
    """The ids, with ~2 and so on after any that comes again, as a key does that has several rows."""
    seen = Counter[str]()
    return [name if (turn := seen.update([name]) or seen[name]) == 1 else f"{name}~{turn}" for name in ids]
