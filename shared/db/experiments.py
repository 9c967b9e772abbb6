"""What users do to experiments and runs."""

from collections.abc import Sequence

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from retentia.shared.db import endings, events, jobs
from retentia.shared.db.database import Now
from retentia.shared.db.tables import DatasetRow, DatasetUseRow, ExperimentRow, Json, RunRow, new_id
from retentia.shared.errors import Conflict, NotFound
from retentia.shared.experiments.grid import PlannedRun
from retentia.shared.experiments.tuning import awaits_values, row_of, trials_before
from retentia.shared.parts.groups import MemoryEdit
from retentia.shared.results.events import ENDED


def create(session: Session, name: str, request: Json, planned: Sequence[PlannedRun], owner: str = "") -> ExperimentRow:
    now = session.scalar(select(Now()))
    experiment = ExperimentRow(id=new_id(), name=name, request=request, created_at=now, owner=owner)
    session.add(experiment)
    session.flush()
    _add_runs(session, experiment, 0, {new_id(): plan for plan in planned})
    return experiment


def add_run(session: Session, run_id: str, experiment: ExperimentRow, position: int, plan: PlannedRun) -> RunRow:
    _add_runs(session, experiment, position, {run_id: plan})
    return get_run(session, run_id)


def _add_runs(session: Session, experiment: ExperimentRow, first: int, plans: dict[str, PlannedRun]) -> None:
    """In a few statements however many they are, since SQLite's one writer also renews every lease."""
    chains: dict[str, str] = {}
    common = {
        "lane": "runs",
        "experiment_id": experiment.id,
        "owner": experiment.owner,
        "created_at": experiment.created_at,
    }
    rows = [
        common
        | {
            "id": run_id,
            "position": position,
            "last_event": 1,
            "method": plan.spec.method.name,
            "device": plan.device or plan.spec.train.device,
            "awaits_values": (is_tuned := awaits_values(plan.varied)),
            "chain": chains.setdefault(row_of(plan.spec.method.name, plan.varied), run_id) if is_tuned else None,
            "after": trials_before(plan.varied),
            "plugins": " ".join(plan.plugins),
            "varied": plan.varied,
            "overrides": plan.values,
            "spec": plan.spec.model_dump(mode="json"),
        }
        for position, (run_id, plan) in enumerate(plans.items(), first)
    ]
    session.execute(insert(RunRow).execution_options(render_nulls=True), rows)
    sources = {source for plan in plans.values() for source in plan.spec.data.sources}
    used = set(session.scalars(select(DatasetRow.id).where(DatasetRow.id.in_(sources)).with_for_update(read=True)))
    uses = [
        {"run_id": key, "dataset_id": one} for key, plan in plans.items() for one in used & {*plan.spec.data.sources}
    ]
    if uses:
        session.execute(insert(DatasetUseRow), uses)
    events.announce(session, experiment.id, list(plans))


def get_experiment(session: Session, experiment_id: str) -> ExperimentRow:
    if (experiment := session.get(ExperimentRow, experiment_id)) is None:
        raise NotFound(f"There is no experiment {experiment_id}. It may have been deleted.")
    return experiment


def get_run(session: Session, run_id: str, lock: bool = False) -> RunRow:
    if (run := session.get(RunRow, run_id, with_for_update=lock or None)) is None:
        raise NotFound(f"There is no run {run_id}. It may have been deleted.")
    return run


def runs_of(session: Session, experiment_ids: Sequence[str], lock: bool = False) -> Sequence[RunRow]:
    query = select(RunRow).where(RunRow.experiment_id.in_(experiment_ids)).order_by(RunRow.position)
    return session.scalars(query.with_for_update() if lock else query).all()


def pause(session: Session, run: RunRow) -> None:
    _refuse_if(run.status in ENDED or run.requested == "cancel", run, "paused")
    if run.status == "running":
        run.requested = "pause"
    elif run.status == "queued":
        jobs.set_status(session, run, "paused")


def resume(session: Session, run: RunRow) -> None:
    """A failed run can be resumed too, once the cause is mended."""
    _refuse_if(run.status in ("completed", "cancelled") or run.requested == "cancel", run, "resumed")
    run.requested = None
    if run.curating:
        curate(session, run, MemoryEdit(after_task=run.curating))
    elif run.status in ("paused", "failed"):
        run.crashes = 0
        jobs.set_status(session, run, "queued")


def curate(session: Session, run: RunRow, edit: MemoryEdit) -> None:
    """Records the edit in the spec of a run that waits for one, and lets the run go on."""
    edits = [*run.spec["method"]["edits"], edit.model_dump()]
    run.spec = run.spec | {"method": run.spec["method"] | {"edits": edits}}
    run.overrides = run.overrides | {"method.edits": edits}
    jobs.set_status(session, run, "queued")


def cancel(session: Session, run: RunRow) -> None:
    _refuse_if(run.status in ("completed", "failed"), run, "cancelled")
    if run.status == "running":
        run.requested = "cancel"
    elif run.status != "cancelled":
        jobs.set_status(session, run, "cancelled")


def delete_run(session: Session, run_id: str) -> None:
    """An experiment goes with its last run."""
    run = get_run(session, run_id, lock=True)
    events.advance(session, run.experiment_id, 1)  # Wakes the streams, which may now be at their end.
    session.execute(delete(RunRow).filter_by(id=run_id))
    if not runs_of(session, [run.experiment_id]):
        session.execute(delete(ExperimentRow).filter_by(id=run.experiment_id))
    elif run.status not in ENDED:
        endings.tell_if_finished(session, run.experiment_id)


def delete_experiment(session: Session, experiment_id: str) -> list[str]:
    """Returns the ids of its runs."""
    get_experiment(session, experiment_id)
    run_ids = [run.id for run in runs_of(session, [experiment_id], lock=True)]
    session.execute(delete(ExperimentRow).filter_by(id=experiment_id))
    return run_ids


def _refuse_if(impossible: bool, run: RunRow, action: str) -> None:
    if impossible:
        state = "being cancelled" if run.requested == "cancel" else run.status
        raise Conflict(f"Run {run.id} cannot be {action}: its status is {state}.")
