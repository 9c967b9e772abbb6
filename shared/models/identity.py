"""What a model knows across all its versions: its schema, and which samples it has. It needs no torch."""

from collections.abc import Sequence

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.data.reading import opened
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.reading.batches import Batch, SourceSamples, batch_reader
from retentia.shared.models.reading.digests import Known, digests_of
from retentia.shared.models.reading.inheriting import with_schema
from retentia.shared.models.records import Contents, Version
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions


def samples_in(
    folder: ModelFolder, source: str, places: DataPaths, options: DataOptions, report: Report = lambda activity: None
) -> SourceSamples:
    """The samples of a path or a dataset as a batch would read them, with the digests that this model gives them.

    A row is there even if an update would refuse its file for some cell, and so is a test set, except that of arrays.
    A source of another modality has none. One that cannot be opened raises `InputError`.
    """
    versions = folder.versions(header := folder.header())
    known = newest_description(folder, versions, header.tip)
    options = options.model_copy(update={"source": source, "group": None})
    reader = batch_reader(known, header.spec.model_copy(update={"data": options}))
    with opened(reader.options, places) as found:
        if known is None or not reader.modality.can_read(found):
            return SourceSamples([], np.empty(0, np.int64), [], reader.options)
        return reader.samples_in(found, lambda: known_digests(folder, versions), report)


def batch_digests(folder: ModelFolder, versions: Sequence[Version], batch: Batch) -> Indices:
    """The digest of each of the batch's samples, in a model that has these versions."""
    return digests_of(
        batch.data, batch.schema, batch.keys, known_digests(folder, versions if batch.schema.identifying else [])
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
