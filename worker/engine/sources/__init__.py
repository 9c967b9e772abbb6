"""Reading any source: those that go by name here, and users' files through `shared.data`."""

from collections.abc import Mapping
from typing import Any

from retentia.shared.data.appending import append_task
from retentia.shared.data.dataset import Dataset, Places
from retentia.shared.data.images import Report
from retentia.shared.data.reading import check_against, read_path
from retentia.shared.data.split import TaskSequence, split
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.rules import check_fits_data
from retentia.worker.engine.plugins.parts import REGISTRY
from retentia.worker.engine.sources import named  # noqa: F401 (they register themselves)
from retentia.worker.engine.sources.in_memory import as_dataset


def read_tasks(spec: Spec, places: Places, report: Report, given: Mapping[str, Dataset] | None = None) -> TaskSequence:
    """`given` holds the sources that the caller has in memory, by the names that the spec has for them."""

    def read(options: DataOptions) -> Dataset:
        own = spec.source if options.source == spec.data.source else {}
        return (given or {}).get(options.source) or read_source(options, places, report, own)

    data = read(spec.data)
    check_against(spec, data.outline)
    sequence = split(data, spec.data)
    for task in spec.data.append:
        sequence = append_task(sequence, read(spec.data.for_appended(task)), spec.data, task)
    check_fits_data(spec, len(sequence.data.tables), len(sequence.data.classes))
    return sequence


def read_source(options: DataOptions, places: Places, report: Report, own: Mapping[str, Any] | None = None) -> Dataset:
    """`own` are the options of a source that goes by name."""
    if (kind := REGISTRY["source"].get(options.source)) is None:
        return read_path(options, places, report)
    return as_dataset(kind(kind.read_options(own)).read(options, places, report), options.size)
