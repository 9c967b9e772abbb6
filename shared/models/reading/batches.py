"""A batch in a model's terms: its classes, columns and categories are the model's, followed by any new ones."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import (
    UNLABELLED,
    Dataset,
    Indices,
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
from retentia.shared.data.images.npz import arrays_in, read_npz
from retentia.shared.data.modalities import modality_at, modality_named
from retentia.shared.data.modalities.base import Opened
from retentia.shared.data.reading import opened
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.files import TableFile, known_table, open_tables, tables_in
from retentia.shared.data.tables.grids import FileGrid, Grid, opened_as_written
from retentia.shared.data.tables.growth import grown_encoding
from retentia.shared.data.tables.headers import LABEL_NAMES
from retentia.shared.data.tables.reader import NoSuchColumn
from retentia.shared.data.tables.roles import Cells
from retentia.shared.data.tables.rows import Rows
from retentia.shared.data.tables.verbatim import VerbatimRows
from retentia.shared.data.tasks.split import Task, TaskSequence
from retentia.shared.models.reading.digests import Known, coincidence, digests_of
from retentia.shared.models.reading.images import ImageReader
from retentia.shared.models.reading.rows import RowReader, mark_of
from retentia.shared.models.reading.spelling import Names
from retentia.shared.models.reading.tables import TableBatch
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.rules import check_fits_data, modality_of


@dataclass(frozen=True)
class Batch:
    data: Dataset
    """Without the source's own test set. Its `notes` are for the user."""
    schema: Schema
    """As the batch has grown it."""
    keys: Cells
    """Each row's own, if it has one."""


@dataclass(frozen=True)
class SourceSamples:
    """A source's samples. Each list has an entry for each."""

    ids: list[str]
    """Within the source, and so without a batch's name. A file's is its path there."""
    digests: Indices
    lines: list[tuple[str, int]]
    """A row's file within the source, which is "" if it is the source; and its line there, from 1. Empty for files."""
    options: DataOptions
    """Those under which its files open."""
    rows_of: type[Rows] = Rows
    """What has found those lines."""


class BatchReader:
    """Reads a model's batches through its modality, and remembers which columns they were in.

    `known` is what the model has learned so far, with its schema; it is None before the first batch.
    """

    def __init__(self, known: DataDescription | None, spec: Spec) -> None:
        self._known, self._spec, self._classes = known, spec, known.classes if known else []
        self.modality = modality_named(known.modality if known else modality_of(spec) or "")
        self.schema = (known and known.input_schema) or Schema()
        own = {"class_order": None, "modality": known.modality if known else spec.data.modality}
        self.options = self.schema.filled_in(spec.data).model_copy(update=own)
        self.shape = known.sample_shape if known else None

    def read_path(self, source: str, places: DataPaths, report: Report) -> Batch:
        with opened(self.options.model_copy(update={"source": source}), places) as found:
            self.check_modality(modality_at(found, self.options).name)
            return self._read_source(found, report)

    def read(self, read: Callable[[DataOptions], Dataset]) -> Batch:
        """Of what `read` gives under the remembered options. A batch may lack the columns that those name."""
        options, data = self.options, None
        while data is None:
            try:
                data = opened_as_written(read, options)
            except NoSuchColumn as error:
                name = error.problems[0].field.removeprefix("data.")
                if not (name == "label" or (self._known and name in ("text", "group"))):
                    raise
                options, missing = options.model_copy(update={name: None}), error
        self.check_modality(data.modality)
        data = data if data.columns else self._without_minus_one(data)
        named = {column.kind: column.name for column in data.columns}
        if self.options.label and not options.label:
            if "label" in named and not self._known:
                raise missing
            if not ("label" in named and self._are_labels(named["label"], data.classes)):
                note = f"There is no column {self.options.label!r}, so these rows have no labels."
                data = replace(data, y=np.full(len(data.y), UNLABELLED), classes=[], readings=[], notes=[note])
        settled = options.model_copy(update={"text": named.get("text"), "label": named.get("label")})
        return self.as_batch(data, self.schema.remembering(settled, "text", "label", "encoding", "separator", "sheet"))

    def samples_in(self, source: Opened, known: Callable[[], Known], report: Report) -> SourceSamples:
        """As `identity.samples_in` says, of a source that the modality can read. `known` gives the model's digests."""
        listing = opened_as_written(lambda options: list(self.modality.samples_at(source, options)), self.options)
        found = [one for one in listing if not (one.error or (source.kind == "npz" and one.id.startswith("test/")))]
        x = self.modality.stack(found) if found else np.empty(0)
        data = Dataset(x, np.full(len(x), UNLABELLED), [], np.zeros(len(x), bool), modality=self.modality.name)
        ids, lines = distinct_ids([one.id for one in found]), [one.line for one in found if one.line]
        return SourceSamples(ids, self.modality.digests(data), lines, self.options, VerbatimRows)

    def check_modality(self, found: str) -> None:
        if self._known and found != self.modality.name:
            raise source_error(f"the model has learned {self.modality.name}. Give it {self.modality.wanted}.")
        check_fits_data(self._spec, found, tables=0, classes=1)

    def _read_source(self, source: Opened, report: Report) -> Batch:
        return self.read(lambda options: self.modality.read(source, options, report, self.shape))

    def _are_labels(self, column: str, values: list[str]) -> bool:
        """Whether a column with a new name is the label's: it is named so, or holds mostly the model's classes."""
        known = Names(self._classes)
        return fold(column) in LABEL_NAMES or 2 * sum(known.find(name) is not None for name in values) > len(values)

    def _without_minus_one(self, data: Dataset) -> Dataset:
        """Beside 1, a label of -1 is a class in a first batch. In a later one it may mean no label."""
        is_missing = data.classes == ["-1", "1"] and self._classes and "-1" not in self._classes
        return replace(data, y=data.y - 1, classes=["1"]) if is_missing else data

    def as_batch(self, data: Dataset, schema: Schema, keys: Cells | None = None) -> Batch:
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
            modality=data.modality,
            names=as_ids(np.array(distinct_ids(data.ids[taken].tolist()), object)),
            notes=notes,
            group=None if data.group is None else data.group[taken],
        )
        return Batch(kept, schema, [keys[row] for row in taken] if keys else [None] * len(taken))


class ImageBatches(BatchReader):
    def read_arrays(self, read: Callable[[Prepare], Dataset]) -> Batch:
        """Of what `read` gives, which puts each image through its argument."""
        data = (reader := ImageReader(self.schema, self.options)).read_arrays(read)
        self.check_modality(data.modality)
        return self.as_batch(self._without_minus_one(data), reader.schema)

    def samples_in(self, source: Opened, known: Callable[[], Known], report: Report) -> SourceSamples:
        if source.kind == "npz":
            data = self._read_source(source, report).data
        else:
            data = ImageReader(self.schema, self.options).read_folder(source.path, self._classes, source.cache, report)
        return SourceSamples(data.ids.tolist(), self.modality.digests(data), [], self.options)

    def _read_source(self, source: Opened, report: Report) -> Batch:
        if source.kind == "npz":
            return self.read_arrays(partial(read_npz, arrays_in(source.path), self.options.side, self.options.fitting))
        reader = ImageReader(self.schema, self.options)
        return self.as_batch(reader.read_folder(source.path, self._classes, source.cache, report), reader.schema)


class TableBatches(BatchReader):
    @property
    def table(self) -> Table | None:
        return self._known.tables[0] if self._known else None

    def read_grid(self, grid: Grid, beside: Dataset | None = None, title: str = "rows") -> Batch:
        """`beside` has the rows' labels, test set and groups, if those are in no columns."""
        beside = beside and self._without_minus_one(beside)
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
        return self.as_batch(data, schema, rows.keys)

    def samples_in(self, source: Opened, known: Callable[[], Known], report: Report) -> SourceSamples:
        assert self.table
        (grid := self._open_grid(source.path)).name_by(self.table, self.schema.identifying)
        rows = RowReader(self.table, self.schema, self.options, "batch").read(grid)
        kept = [row for row in np.flatnonzero(~rows.is_empty).tolist() if row not in grid.faults]
        unlabelled, ids = np.full(len(kept), UNLABELLED), grid.ids(rows.keys)
        data = Dataset(rows.x[kept], unlabelled, self._classes, np.zeros(len(kept), bool), tables=[rows.table])
        digests = digests_of(data, self.schema, [rows.keys[row] for row in kept], known())
        lines = [grid.lines[row] for row in kept]
        return SourceSamples(distinct_ids([ids[row] for row in kept]), digests, lines, grid.sheets[0].options)

    def _open_grid(self, path: Path) -> FileGrid:
        """The tables at this path, which is a file or a folder."""
        names = [fold(column.name) for column in self.table.columns] if self.table else []

        def open_with(options: DataOptions) -> tuple[list[TableFile], list[Skipped]]:
            return open_tables(tables_in(path), options, path if path.is_dir() else None, names)[:2]

        files, skipped = opened_as_written(open_with, self.options)
        return FileGrid(files, mark_of(self.options), skipped)

    def _read_source(self, source: Opened, report: Report) -> Batch:
        first = (grid := self._open_grid(source.path)).files[0]
        for file in grid.files:
            file.sheet.check_ragged()
        if not self.table:
            kinds = known_table(first.sheet.path).kinds | (self.options.columns or {})
            self.options = self.options.model_copy(
                update={"label": self.options.label or first.label, "columns": kinds}
            )
        return self.read_grid(grid, title=known_table(first.sheet.path).title)


def batch_reader(known: DataDescription | None, spec: Spec) -> BatchReader:
    """The schemas of images and tables remember more than where the samples are, so those have readers of their own."""
    own = {"images": ImageBatches, "tables": TableBatches}
    return own.get(known.modality if known else modality_of(spec) or "", BatchReader)(known, spec)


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
