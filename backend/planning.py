"""From a request to runs that are known to be able to start."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from retentia.backend.readers import in_reader
from retentia.backend.schemas import ExperimentRequest
from retentia.backend.services import Services
from retentia.shared.bases.base import Base
from retentia.shared.bases.finding import find_base, with_size
from retentia.shared.data.builtin import named_outline
from retentia.shared.data.dataset import Outline, Places
from retentia.shared.data.library import confine, stored_path
from retentia.shared.data.reading import check_against, check_appended, locate, outline
from retentia.shared.errors import InputError
from retentia.shared.research.tuning import with_trials
from retentia.shared.spec import Spec
from retentia.shared.spec.data import MAX_TASKS, READING, DataOptions
from retentia.shared.spec.grid import PlannedRun, expand
from retentia.shared.spec.parts import KNOWN, Parts
from retentia.shared.spec.presets import PRESETS
from retentia.shared.store.tables import DatasetRow
from retentia.shared.store.workers import Worker

# These say how data is cut up and not how it is read, so runs that differ only in them share one look at the files.
_CUTTING = {"tasks", "class_order", "class_seed", "rotation", "per_class", "test_per_class", "test_fraction"}
_CUTTING |= {"validation", "seed", "size", "numbers", "labelled", "fit", "enlarge", "white"}


def plan(request: ExperimentRequest, places: Places, parts: Parts = KNOWN) -> list[PlannedRun]:
    runs = checked(expand(request.preset, request.set, request.grid, request.seeds, parts), places, parts)
    bases: dict[str, Base | None] = {}

    def sized(spec: Spec) -> Spec:
        if (key := f"{spec.model.backbone} {spec.backbone}") not in bases:
            bases[key] = find_base(spec, places, parts)
        return with_size(spec, bases[key])

    runs = [replace(run, spec=sized(run.spec)) for run in runs]
    return with_trials(runs, request.tune, parts) if request.tune else runs


def outline_of(options: DataOptions, places: Places, parts: Parts = KNOWN) -> Outline:
    if not places.is_confined:  # A command reads its own user's files.
        return outline(options, places, parts)
    return named_outline(options.source, parts) or in_reader(locate(options.source, places), outline, options, places)


def with_dataset_options(request: ExperimentRequest, services: Services) -> ExperimentRequest:
    """Under the request's own options, those that its dataset has been given for reading it."""
    saved = reading_options(request.set.get("data.source"), services)
    reading = {key: value for key, value in saved.items() if key not in request.grid}
    return request.model_copy(update={"set": reading | request.set})


def reading_options(source: object, services: Services) -> dict[str, Any]:
    if not (isinstance(source, str) and stored_path(source, services.settings.places)):
        return {}
    with services.database.reading() as session:
        saved = row.options if (row := session.get(DatasetRow, source)) else {}
    return {key: value for key, value in saved.items() if key.removeprefix("data.") in READING}


def checked(runs: list[PlannedRun], places: Places, parts: Parts = KNOWN) -> list[PlannedRun]:
    """The runs with their sources confined, or the reason that one cannot start."""
    outlines: dict[str, Outline] = {}
    confined = cache(lambda source: confined_source(source, places, parts))
    runs = [_with_sources(run, confined) for run in runs]
    for run in runs:
        if (tasks := run.spec.data.tasks + len(run.spec.data.append)) > MAX_TASKS:
            raise InputError("data.append", f"that makes {tasks} tasks, and a run may have {MAX_TASKS}.")
        key = run.spec.data.model_dump_json(exclude=_CUTTING)
        if key not in outlines:
            outlines[key] = outline_of(run.spec.data, places, parts)
            check_appended(run.spec.data, outlines[key], places, parts, outline_of)
        check_against(run.spec, outlines[key], parts)
    return runs


def confined_source(source: str, places: Places, parts: Parts = KNOWN) -> str:
    if parts.find("source", source) or not places.is_confined:
        return source
    relative = confine(source, places)
    is_ambiguous = (
        parts.find("source", relative)
        or relative.startswith("~")
        or (relative != source and stored_path(relative, places))
    )
    return f"./{relative}" if is_ambiguous else relative


def default_name(request: ExperimentRequest, runs: list[PlannedRun], places: Places, parts: Parts = KNOWN) -> str:
    methods = [parts.title("method", name) for name in dict.fromkeys(run.spec.method.name for run in runs)]
    source = runs[0].spec.data.source
    subject = (stored_path(source, places) or Path(source)).name if "data.source" in request.set else None
    listed = ", ".join(methods) if len(methods) <= 4 else f"{len(methods)} methods"
    return f"{subject or PRESETS[request.preset].title}: {listed}"


def _with_sources(run: PlannedRun, confined: Callable[[str], str]) -> PlannedRun:
    data = run.spec.data
    append = [task.model_copy(update={"source": task.source and confined(task.source)}) for task in data.append]
    data = data.model_copy(update={"source": confined(data.source), "append": append})
    return replace(run, spec=run.spec.model_copy(update={"data": data}))


def on_gpus(preset: str, runs: list[PlannedRun], alive: list[Worker]) -> tuple[list[PlannedRun], list[str]]:
    """Keeps a preset that needs a GPU from the CPU workers, if there is any other. If not, it gives a warning."""
    if not PRESETS[preset].needs_gpu or all(run.spec.train.device != "auto" for run in runs):
        return runs, []
    if gpu := next((kind for kind in ("cuda", "mps") if any(worker.can_train(kind) for worker in alive)), None):
        return [replace(run, device=gpu) if run.spec.train.device == "auto" else run for run in runs], []
    return runs, [f"{preset} needs a GPU, and no worker has one. On a CPU it may take days; train.device=cuda waits."]
