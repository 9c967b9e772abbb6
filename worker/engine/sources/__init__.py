"""Reading any source: those that go by name here, and users' files through `shared.data`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from retentia.shared.data.dataset import Dataset
from retentia.shared.data.reading import check_against, read_path
from retentia.shared.data.tasks.appending import append_task
from retentia.shared.data.tasks.known_samples import KnownSamples
from retentia.shared.data.tasks.split import TaskSequence, split
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.rules import check_fits_data
from retentia.worker.engine.plugins.parts import REGISTRY
from retentia.worker.engine.sources import named  # noqa: F401 (they register themselves)
from retentia.worker.engine.sources.in_memory import read_in_memory


def read_tasks(
    spec: Spec,
    places: DataPaths,
    report: Report,
    given: Mapping[str, Dataset] | None = None,
    known: KnownSamples | None = None,
) -> TaskSequence:
    """The spec's data, cut into tasks. `given` holds the sources that are in memory, by their names in the spec.

    Files are read as they were when `known` first saw them, and it notes those that it has not seen.
    """
    given, known = given or {}, known or KnownSamples()

    def read(place: int, options: DataOptions, only_new: bool = False) -> Dataset:
        own = spec.source if options.source == spec.data.source else {}
        merged = known.was_merged(place, options.source)
        data = given.get(options.source) or read_source(options, places, report, own, merged)
        if options.source in given or options.source in REGISTRY["source"]:
            known.note_fixed(place, options.source)
            return data
        return known.take(place, options.source, data, only_new)

    data = read(0, spec.data)
    check_against(spec, data.outline)
    order = {"class_seed": spec.seed} if spec.data.shuffle_classes else {}
    sequence = split(data, spec.data.model_copy(update=order))
    for place, task in enumerate(spec.data.append, 1):
        arrived = read(place, spec.data.for_reading(task), task.takes_only_new)
        sequence = append_task(sequence, arrived, spec.data, task)
    check_fits_data(spec, sequence.data.modality, len(sequence.data.tables), len(sequence.data.classes))
    return replace(sequence, warnings=sequence.warnings + known.unused())


def read_source(
    options: DataOptions, places: DataPaths, report: Report, own: Mapping[str, Any] | None = None, merged: bool = False
) -> Dataset:
    """One source, by name or by path. `own` are the options of a source that goes by name."""
    if (kind := REGISTRY["source"].get(options.source)) is None:
        return read_path(options, places, report, merged)
    return read_in_memory(kind(kind.read_options(own)).read(options, places, report), None, options, None)
