"""From a request to runs that are known to be able to start."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from retentia.shared.data.builtin import named_outline
from retentia.shared.data.dataset import Outline
from retentia.shared.data.isolation import in_reader
from retentia.shared.data.reading import check_against, check_appended, locate, outline
from retentia.shared.data.tasks.split import task_count
from retentia.shared.data.uploads import confine, stored_path
from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import PlannedRun, expand
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.experiments.tuning import with_trials
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.base import Base
from retentia.shared.pretrained.lookup import find_base, with_size
from retentia.shared.spec import Spec
from retentia.shared.spec.data import MAX_TASKS, DataOptions
from retentia.shared.spec.overrides import with_values
from retentia.shared.spec.presets import PRESETS

# These say how data is cut up and not how it is read, so runs that differ only in them share one look at the files.
_CUTTING = {"tasks", "class_order", "class_seed", "rotation", "per_class", "test_per_class", "test_fraction"}
_CUTTING |= {"validation", "seed", "size", "numbers", "labelled", "fit", "enlarge", "white", "copies", "crop_share"}


def plan(request: ExperimentRequest, places: DataPaths, parts: Parts = KNOWN) -> list[PlannedRun]:
    runs = checked(expand(request.preset, request.set, request.grid, request.seeds, parts), places, parts)
    bases: dict[str, Base | None] = {}

    def sized(spec: Spec) -> Spec:
        if (key := f"{spec.model.backbone} {spec.backbone}") not in bases:
            bases[key] = find_base(spec, places, parts)
        return with_size(spec, bases[key])

    runs = [replace(run, spec=sized(run.spec)) for run in runs]
    return with_trials(runs, request.tune, parts) if request.tune else runs


def outline_of(options: DataOptions, places: DataPaths, parts: Parts = KNOWN) -> Outline:
    if not places.is_confined:  # A command reads its own user's files.
        return outline(options, places, parts)
    return named_outline(options.source, parts) or in_reader(locate(options.source, places), outline, options, places)


def checked(runs: list[PlannedRun], places: DataPaths, parts: Parts = KNOWN) -> list[PlannedRun]:
    """The runs with their sources confined and their tasks counted, or the reason that one cannot start."""
    outlines: dict[str, Outline] = {}
    confined = cache(lambda source: confined_source(source, places, parts))
    runs = [_with_sources(run, confined) for run in runs]
    for at, run in enumerate(runs):
        key = run.spec.data.model_dump_json(exclude=_CUTTING)
        if key not in outlines:
            outlines[key] = outline_of(run.spec.data, places, parts)
            check_appended(run.spec.data, outlines[key], places, parts, outline_of)
        if (spec := run.spec).data.tasks is None:
            spec = with_values(spec, {"data.tasks": task_count(spec.data, outlines[key])}, parts)
            runs[at] = replace(run, spec=spec)
        if (tasks := spec.data.all_tasks) > MAX_TASKS:
            raise InputError("data.append", f"that makes {tasks} tasks, and a run may have {MAX_TASKS}.")
        check_against(spec, outlines[key], parts)
    return runs


def confined_source(source: str, places: DataPaths, parts: Parts = KNOWN) -> str:
    if parts.find("source", source) or not places.is_confined:
        return source
    relative = confine(source, places)
    is_ambiguous = (
        parts.find("source", relative)
        or relative.startswith("~")
        or (relative != source and stored_path(relative, places))
    )
    return f"./{relative}" if is_ambiguous else relative


def default_name(request: ExperimentRequest, runs: list[PlannedRun], places: DataPaths, parts: Parts = KNOWN) -> str:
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
