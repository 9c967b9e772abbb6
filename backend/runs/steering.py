"""Forking a run, appending a task to it, editing its memory, and pruning its checkpoints."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from retentia.backend.http.services import Services
from retentia.backend.runs.schemas import Curation, NewSamples
from retentia.backend.runs.views import boundaries_of
from retentia.shared.data.isolation import in_reader
from retentia.shared.data.reading import locate, sample_ids
from retentia.shared.data.tables.files import stem_of
from retentia.shared.data.tasks.known_samples import KnownSamples
from retentia.shared.db import events, experiments
from retentia.shared.db.tables import DatasetRow, RunRow, new_id
from retentia.shared.errors import Conflict, InputError
from retentia.shared.experiments.grid import MAX_RUNS, PlannedRun
from retentia.shared.experiments.labels import LINEAGE
from retentia.shared.experiments.planning import checked
from retentia.shared.experiments.tuning import TUNED, trial_number
from retentia.shared.parts.catalog import Parts
from retentia.shared.parts.groups import MemoryEdit
from retentia.shared.spec import Spec
from retentia.shared.spec.data import AppendedTask
from retentia.shared.spec.forks import changes_between, check_fork_point, first_other_edit, fork_spec
from retentia.shared.spec.overrides import merge
from retentia.shared.storage.checkpoints import CheckpointFiles, share_checkpoints
from retentia.shared.storage.files import locked
from retentia.shared.storage.runs import ANALYSES, BULK, LOCK, PARENT, boundary_files

ENDED_FOR_GOOD = ("completed", "cancelled")
_TOLD_BY_LINEAGE = ("method.name", "method.edits", "method.curate", "data.append")


def fork(services: Services, run_id: str, after_task: int | None, changes: dict[str, Any]) -> str:
    """Queues the fork in its parent's experiment, and returns its id."""
    storage, parts = services.storage, services.parts()
    with services.database.reading() as session:
        parent = experiments.get_run(session, run_id)
        experiment = experiments.get_experiment(session, parent.experiment_id)
        before, overrides = Spec.model_validate(parent.spec), parent.overrides
    if trial_number(parent.varied):
        raise Conflict(f"Run {run_id} is a trial. Fork one of the final runs, or launch its options anew.")
    spec = fork_spec(experiment.request["preset"], before, changes, parts)
    kept = boundaries_of(run_id, storage)
    if (reached := max(kept, default=0)) < 1:
        raise Conflict(f"Run {run_id} has not finished its first task, so it has no boundary to fork at.")
    with_one_left = [stage for stage in kept if 0 < stage < spec.data.all_tasks]
    after_task = after_task or min(max(with_one_left, default=reached), first_other_edit(before, spec) or reached)
    if after_task > reached:
        raise InputError("after_task", f"the run has finished {reached} tasks. Use {reached} or fewer.")
    check_fork_point(before, spec, after_task, kept)
    (planned,) = checked(
        [_plan(parent, before, spec, experiment.request["preset"], overrides, after_task, parts)],
        storage.places,
        parts,
    )

    fork_id = new_id()
    try:
        with storage.changing(f"runs/{fork_id}") as folder:
            _share(storage.read(f"runs/{run_id}", without=f"{ANALYSES}/"), folder, after_task)
        with services.database.writing() as session:
            experiments.get_run(session, run_id, lock=True)
            last = session.execute(
                select(func.max(RunRow.position)).filter_by(experiment_id=experiment.id)
            ).scalar_one()
            if last + 1 >= MAX_RUNS:
                raise Conflict(f"The experiment has reached the limit of {MAX_RUNS:,} runs.")
            row = experiments.add_run(session, fork_id, experiment, last + 1, planned)
            row.parent_id, row.forked_after = run_id, after_task
    except BaseException:
        storage.remove(f"runs/{fork_id}")
        raise
    return fork_id


def append(services: Services, run_id: str, task: AppendedTask) -> str:
    """The longer run is a fork at the last task's end, so the result that was finished stays as it was."""
    with services.database.reading() as session:
        run = experiments.get_run(session, run_id)
        if run.status != "completed":
            raise Conflict(f"Run {run_id} is {run.status}. A task can be appended once it is completed.")
        data, dataset = Spec.model_validate(run.spec).data, session.get(DatasetRow, task.source or "")
        if dataset and not task.name:
            name = stem_of(Path(dataset.name))[:80] + (f", {task.rotation:g}°" if task.rotation else "")
            task = task.model_copy(update={"name": name})
    is_more = not task.source and task.takes_only_new
    if is_more and data.source not in (one.source for one in new_samples(services, run_id)):
        raise InputError(
            "source", "nothing has been added to the run's data. Give another source, other classes, or a rotation."
        )
    appended = [one.model_dump() for one in (*data.append, task)]
    return fork(services, run_id, data.all_tasks, {"data.append": appended})


def new_samples(services: Services, run_id: str) -> list[NewSamples]:
    """For each of the run's sources that has grown."""
    places, found = services.storage.places, []
    with services.database.reading() as session:
        data = Spec.model_validate(experiments.get_run(session, run_id).spec).data
    known = KnownSamples.of_run(services.storage.read(f"runs/{run_id}", without=BULK))
    for source in dict.fromkeys(read.source for read in known.reads if read.ids is not None):
        with suppress(InputError):  # One that is gone has nothing new.
            ids = in_reader(locate(source, places), sample_ids, data.for_reading(AppendedTask(source=source)), places)
            if new := known.new_among(source, ids):
                found.append(NewSamples(source=source, count=len(new), first=new[:5]))
    return found


def prune(services: Services, run_ids: Iterable[str]) -> None:
    """Keeps only the last checkpoint of each of these runs, which must have ended for good."""
    for run_id in (run_id for run_id in run_ids if boundaries_of(run_id, services.storage)):
        with services.storage.changing(f"runs/{run_id}", without=f"{ANALYSES}/") as folder, locked(folder / LOCK):
            CheckpointFiles(folder).keep_last()


def curate(session: Session, run: RunRow, curation: Curation) -> None:
    if not run.curating or not run.result or not (shown := events.last_memory(session, run.id)):
        raise Conflict(f"Run {run.id} is not waiting to be curated. Launch or fork it with method.curate set to true.")
    stored, newest = {index for task in run.result["memory"] for index in task}, run.result["memory"][-1]
    pinnable = {*newest, *(sample.index for sample in (shown.candidates.samples if shown.candidates else []))}
    if strays := set(curation.remove) - stored:
        raise InputError("remove", f"sample {min(strays)} is not in the memory.")
    if strays := set(curation.pin) - (pinnable - set(curation.remove)):
        raise InputError("pin", f"sample {min(strays)} is being removed, or is not among the last task's candidates.")
    if len(set(curation.pin)) > len(newest):
        raise InputError("pin", f"this task has {len(newest)} slots. Pin no more than that.")
    experiments.curate(session, run, MemoryEdit(after_task=run.curating, **curation.model_dump()))


def _share(parent: Path, fork: Path, after_task: int) -> None:
    with locked(parent / LOCK), suppress(FileNotFoundError):
        share_checkpoints(parent, fork, after_task)
    if after_task not in boundary_files(fork / PARENT):
        raise Conflict(f"The run has just removed its checkpoint from task {after_task}. Fork it at a later one.")


def _plan(
    parent: RunRow, before: Spec, spec: Spec, preset: str, overrides: dict[str, Any], after_task: int, parts: Parts
) -> PlannedRun:
    flat, changed = spec.flat(), changes_between(before, spec)
    defaults = merge(preset, {key: flat[key] for key in ("method.name", "objective.name")}, parts)
    values = {
        key: value for key, value in flat.items() if key in overrides or key in changed or value != defaults.get(key)
    }
    if "data.append" in changed:
        branch = f"task {spec.data.all_tasks} appended"
        branch += f" ({'; '.join(map(_described, spec.data.append[len(before.data.append) :]))})"
    else:
        origin = f"from {parts.title('method', parent.method)}" if "method.name" in changed else "forked"
        branch = f"{origin} after task {after_task}"
    if differs_at := first_other_edit(before, spec):
        kind = "other edits" if any(edit["remove"] or edit["pin"] for edit in flat["method.edits"]) else "unedited"
        branch += f", {kind if differs_at >= after_task else 'with the effect of its earlier edits'}"
    varied = {key: flat[key] for key in [*parent.varied, *changed] if key in flat and key not in _TOLD_BY_LINEAGE}
    varied |= {TUNED: parent.varied[TUNED]} if TUNED in parent.varied else {}
    varied[LINEAGE] = ", ".join(filter(None, [parent.varied.get(LINEAGE), branch]))
    return PlannedRun(spec, values, varied, list(parts.plugins_among(spec.part_names())))


def _described(task: AppendedTask) -> str:
    words = [task.source and Path(task.source).name, *(task.classes or []), task.rotation and f"{task.rotation:g}°"]
    return task.name or ", ".join(word for word in words if word) or "new samples"
