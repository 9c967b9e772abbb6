"""A run's data, as it was when the run began."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from retentia.shared.data.dataset import Dataset, source_error
from retentia.shared.data.tasks.known_samples import KnownSamples
from retentia.shared.data.tasks.split import TaskSequence
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.storage.runs import PARENT, boundary_files, checkpoint_files
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.sources import read_tasks


def read_run(
    spec: Spec, folder: Path, places: DataPaths, report: Report, given: Mapping[str, Dataset] | None = None
) -> tuple[TaskSequence, KnownSamples]:
    known = KnownSamples.of_run(folder)
    try:
        return read_tasks(spec, places, report, given, known), known
    except InputError as error:
        if error.problems[0].field != "data.encoding" or not (
            checkpoint_files(folder) or checkpoint_files(folder / PARENT)
        ):
            raise
    # The first release took a zip's names as cp437 where they were not UTF-8. The run's hash tells if that was so.
    as_released = spec.model_copy(update={"data": spec.data.model_copy(update={"encoding": "cp437"})})
    return read_tasks(as_released, places, report, given, known), known


def latest_record(folder: Path) -> Record | None:
    """The record of the run in this folder, or of a new fork's parent, at its latest task's end that can be read."""
    for of_parent in (False, True):
        for stage in sorted(boundary_files(folder / PARENT if of_parent else folder), reverse=True):
            with suppress(RetentiaError):
                return Checkpoints(folder).at_boundary(stage, of_parent).record
    return None


def check_same_data(record: Record, sequence: TaskSequence, subject: str) -> None:
    if record.data_hash == sequence.hash_of(record.spec.data.all_tasks):
        return
    corrections = dict.fromkeys(reading.text for reading in sequence.data.readings if reading.corrects)
    if corrections and record.description is None:
        raise source_error(
            f"{subject} began with an earlier release, which misread this data. Its results stay, but it cannot go "
            f"on; start a new run. What is read otherwise now: {' '.join(corrections)}"
        )
    raise source_error(
        f"{subject} began on other data: samples or labels have changed. Restore them, or start a new run."
    )
