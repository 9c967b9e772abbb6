"""What a model knows across all its versions: its schema, and which samples it has. It needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.data.reading import opened
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.reading.batches import Batch, BatchReader, distinct_ids
from retentia.shared.models.reading.digests import Known, digests_of, image_digests
from retentia.shared.models.reading.images import ImageReader
from retentia.shared.models.reading.inheriting import with_schema
from retentia.shared.models.reading.rows import RowReader
from retentia.shared.models.records import Contents, Version
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions


@dataclass(frozen=True)
class SourceSamples:
    """A source's samples. Each list has an entry for each."""

    ids: list[str]
    """Within the source, and so without a batch's name. An image file's is its path there."""
    digests: Indices
    lines: list[tuple[str, int]]
    """A row's file within the source, which is "" if it is the source; and its line there, from 1. Empty for images."""
    options: DataOptions
    """Those under which its files open."""


def samples_in(
    folder: ModelFolder, source: str, places: DataPaths, options: DataOptions, report: Report = lambda activity: None
) -> SourceSamples:
    """The samples of a path or a dataset as a batch would read them, with the digests that this model gives them.

    A row is there even if an update would refuse its file for some cell, and so is a test set, except that of arrays.
    A source of the other modality has none. One that cannot be opened raises `InputError`.
    """
    versions = folder.versions(header := folder.header())
    reader = BatchReader(known := newest_description(folder, versions, header.tip), options)
    options, schema = reader.options.model_copy(update={"source": source, "group": None}), reader.schema
    with opened(options, places) as (kind, path, cache):
        if known is None or (kind == "table") != bool(reader.table):
            return SourceSamples([], np.empty(0, np.int64), [], options)
        if not reader.table:
            if kind == "npz":
                data = reader.read_path(source, places, report).data
            else:
                data = ImageReader(schema, options).read_folder(path, known.classes, cache, report)
            return SourceSamples(data.ids.tolist(), image_digests(data), [], options)
        (grid := reader.open_grid(path)).name_by(reader.table, schema.identifying)
        rows = RowReader(reader.table, schema, options, "batch").read(grid)
    kept = [row for row in np.flatnonzero(~rows.is_empty).tolist() if row not in grid.faults]
    unlabelled, ids = np.full(len(kept), UNLABELLED), grid.ids(rows.keys)
    data = Dataset(rows.x[kept], unlabelled, known.classes, np.zeros(len(kept), bool), tables=[rows.table])
    digests = digests_of(data, schema, [rows.keys[row] for row in kept], known_digests(folder, versions))
    lines = [grid.lines[row] for row in kept]
    return SourceSamples(distinct_ids([ids[row] for row in kept]), digests, lines, grid.sheets[0].options)


def batch_digests(folder: ModelFolder, versions: Sequence[Version], batch: Batch) -> Indices:
    """The digest of each of the batch's samples, in a model that has these versions."""
    return digests_of(
        batch.data, batch.schema, batch.keys, known_digests(folder, versions if batch.data.tables else [])
    )


def known_digests(folder: ModelFolder, versions: Sequence[Version]) -> Known:
    segments = {segment.samples: segment for version in versions for segment in version.segments}
    index = Index(folder, Contents(segments=list(segments.values())))
    return Known(index.digests[np.argsort(index.numbers, kind="stable")])


def newest_description(folder: ModelFolder, versions: Sequence[Version], tip: int | None) -> DataDescription | None:
    """The `tip`'s description, with the classes, columns and schema that any version has, even one that was held.

    These only ever get appended to. So a label or a kept row of any version means the same in the next, once the row
    is `widened`; and any version's encoder loads under this description, and gives its old vectors.

    Versions of format 1 each numbered what was new by themselves. One that has numbered a class or a category unlike
    the tip is passed over here, and its labels and rows must be taken by their names.
    """
    usable = [version for version in versions if version.segments or version.number == tip]
    if not usable:
        return None
    base = next((version for version in usable if version.number == tip), usable[-1])
    usable = [version for version in usable if _extends(version.description, base.description)]
    grown = max(usable, key=lambda one: (_revision(one.description), one.number))
    named = max((version.description for version in usable), key=lambda description: len(description.classes))
    needs_rows = grown.description.tables and not grown.description.input_schema
    newest = with_schema(
        grown.description, [folder.sample(n) for n in sorted(grown.kept_samples)] if needs_rows else []
    )
    shared = {name: getattr(newest, name) for name in ("tables", "encoding", "input_schema")}
    own: dict[str, object] = {} if base.number == tip else {"tasks": []}
    return base.description.model_copy(
        update=shared | own | {"classes": _joined(base.description.classes, named.classes)}
    )


def _revision(description: DataDescription) -> int:
    return description.input_schema.revision if description.input_schema else 0


def _extends(one: DataDescription, other: DataDescription) -> bool:
    """Whether nothing has one number in this description and another in that."""
    features = zip(*(table.features for table in (*one.tables, *other.tables)), strict=False)
    pairs = [(one.classes, other.classes), *((a.categories, b.categories) for a, b in features)]
    return all(a == b for names in pairs for a, b in zip(*names, strict=False))


def _joined(names: list[str], more: list[str]) -> list[str]:
    return [*names, *more[len(names) :]]
