"""A run knows its samples by their ids, so a source that has grown since can still be read as it was."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, Table, as_ids, listed, source_error
from retentia.shared.data.images.large import rows_of
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import PARENT, SAMPLES, checkpoint_files


class SourceSamples(BaseModel):
    source: str
    ids: list[str] | None
    """None for a source that cannot grow."""
    skipped: list[str] = []
    has_domains: bool = False
    merged: bool = True
    """Whether the hub's configs and splits were merged, and its classes sorted, as in reads that do not say."""


class KnownSamples(BaseModel):
    """What a run found in its source, and then in each appended task's."""

    reads: list[SourceSamples] = []
    _present: dict[str, list[str]] = {}
    """The ids that each source has now."""

    @classmethod
    def of_run(cls, run_folder: Path) -> "KnownSamples":
        """The samples that a run knows, or that a new fork's parent does. A run of format 1 knows none."""
        begun = (folder for folder in (run_folder, run_folder / PARENT) if checkpoint_files(folder))
        files = (folder / SAMPLES for folder in begun if (folder / SAMPLES).exists())
        return next((cls.model_validate_json(file.read_bytes()) for file in files), cls())

    def save(self, run_folder: Path) -> None:
        write_whole(run_folder / SAMPLES, self.model_dump_json().encode())

    def new_among(self, source: str, ids: Iterable[str]) -> list[str]:
        """The ids that the source has gained since the run read it; none if it never has."""
        reads = [read for read in self.reads if read.source == source and read.ids is not None]
        known = {name for read in reads for name in (*(read.ids or []), *read.skipped)}
        return [name for name in ids if name not in known] if reads else []

    def unused(self) -> list[str]:
        """A sentence on each source that has samples which no read took."""
        return [
            f"{source} has gained {len(new):,} samples since the run began, and it does not use them: {listed(new)}."
            for source, ids in self._present.items()
            if (new := self.new_among(source, ids))
        ]

    def check_none_unused(self, folder: Path) -> None:
        for sentence in self.unused():
            raise source_error(f"the run in {folder} is finished. {sentence} Train in another folder, or append them.")

    def was_merged(self, place: int, source: str) -> bool:
        """Whether the read in that place merged the hub's splits. A source that is read again keeps its ids."""
        earlier = self.reads[place : place + 1] or [read for read in self.reads if read.source == source]
        return any(read.merged for read in earlier)

    def note_fixed(self, place: int, source: str) -> None:
        """Notes a source that cannot grow: one that goes by name, or that is in memory."""
        self.reads[place : place + 1] = [SourceSamples(source=source, ids=None)]

    def take(self, place: int, source: str, data: Dataset, only_new: bool) -> Dataset:
        """The data as the read in that place had it. A first such read is noted, and may keep only what is new."""
        self._present[source] = data.ids.tolist()
        if place == len(self.reads):
            new = self.new_among(source, data.ids.tolist()) if only_new else []
            data = _only(data, new) if new else data
            own, skipped = data.ids.tolist(), [one.path for one in data.skipped]
            facts = {"skipped": skipped, "has_domains": bool(data.domains), "merged": self.was_merged(place, source)}
            self.reads.append(SourceSamples(source=source, ids=own, **facts))
        elif (ids := self.reads[place].ids) and len(ids) == len(data.y) and set(ids).isdisjoint(data.ids.tolist()):
            # Earlier releases took a column of texts for ids. The run's hash tells whether the samples are the same.
            data = replace(data, names=as_ids(np.array(ids, object)))
        elif (ids := self.reads[place].ids) is not None and ids != data.ids.tolist():
            data = _only(data if self.reads[place].has_domains else replace(data, domain=None), ids)
        self.reads[place].source = source  # It may have been moved.
        return data


def _only(data: Dataset, ids: list[str]) -> Dataset:
    """The data as it would be read if it had only these samples."""
    row_of = {name: row for row, name in enumerate(data.ids.tolist())}
    if gone := [name for name in ids if name not in row_of]:
        raise source_error(
            f"the run began on other data: {len(gone):,} of its samples are gone, such as {listed(gone)}. Restore them."
        )
    rows = np.array([row_of[name] for name in ids])
    x, tables = rows_of(data.x, rows), data.tables
    y, classes = _renumbered(data.y[rows], data.classes)
    domain, domains = (None, []) if data.domain is None else _renumbered(data.domain[rows], data.domains)
    tables = [_with_categories_in_use(table, number, x) for number, table in enumerate(tables)]
    time = None if data.time is None else data.time[rows]
    data = replace(data, x=x, y=y, is_test=data.is_test[rows], domain=domain, time=time, names=data.ids[rows])
    group = None if data.group is None else data.group[rows]
    return replace(data, classes=classes, domains=domains, tables=tables, group=group)


def _renumbered(codes: Indices, names: list[str]) -> tuple[Indices, list[str]]:
    used = np.unique(codes[codes != UNLABELLED])
    return np.where(codes == UNLABELLED, UNLABELLED, np.searchsorted(used, codes)), [names[code] for code in used]


def _with_categories_in_use(table: Table, number: int, x: np.ndarray) -> Table:
    """Renumbers the table's rows of `x` in place."""
    columns, rows = {column.name: column for column in table.columns}, x[:, 0] == number
    for cell, column in enumerate(table.features, 1):
        if column.kind == "category":
            x[rows, cell], names = _renumbered(x[rows, cell].astype(np.int64), list(column.categories))
            columns[column.name] = replace(column, categories=tuple(names))
    return Table(table.name, list(columns.values()))
