"""The one queue. A worker claims a job, reports on it under a lease, and gives it back."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, case, exists, func, select, tuple_
from sqlalchemy.orm import Session

from retentia.shared.db import endings, events, progress
from retentia.shared.db.database import Now
from retentia.shared.db.parts import known
from retentia.shared.db.tables import JobRow, RunRow, WorkerRow
from retentia.shared.experiments.sharing import LOOK_AHEAD, first_task_of, next_run
from retentia.shared.jobs import MAX_CRASHES, Ending, LeaseLost, Needs, Requested, Slot
from retentia.shared.results.events import ENDED, Event, Status, StatusChanged

UNFINISHED: tuple[Status, ...] = ("queued", "running", "paused")

_earlier = JobRow.__table__.alias().c
HAS_ITS_TURN = ~exists().where(
    _earlier.chain == JobRow.chain, _earlier.after < JobRow.after, _earlier.status.in_(UNFINISHED)
)
_IS_READY = (JobRow.status == "queued") & ~JobRow.awaits_values & HAS_ITS_TURN
_NEEDS = JobRow.lane, JobRow.device, JobRow.plugins


@dataclass(frozen=True)
class Lease:
    job_id: str
    token: int
    seconds: float


def ready(session: Session) -> list[Needs]:
    """What the jobs that could start now need of a worker, with no repeats."""
    return [Needs(*row) for row in session.execute(select(*_NEEDS).where(_IS_READY).distinct())]


def waits_its_turn(session: Session, job: JobRow) -> bool:
    return session.scalar(select(JobRow.id).where(JobRow.id == job.id, HAS_ITS_TURN)) is None


def claim(
    session: Session, worker_id: str, slot: Slot, seconds: float, met: Collection[Needs], place: int = 0
) -> Lease | None:
    """Takes a job for this slot, at this `place` among its worker's. `met` are the `ready` needs that it meets.

    Users take turns: it is a job of whoever has the fewest running in the slot's lanes, and then has waited longest for
    a start. Of theirs, it is the oldest, but runs come last, since someone is watching for each of the others.
    Runs that share their first task may go in another order, which is `next_run`'s.
    """
    possible, in_lanes = _IS_READY & tuple_(*_NEEDS).in_(met), JobRow.lane.in_(slot.lanes)
    waiting = select(JobRow.owner).where(possible).group_by(JobRow.owner).order_by(func.min(JobRow.created_at))
    if not (owners := session.scalars(waiting).all()):
        return None
    running = Counter(session.scalars(select(JobRow.owner).where(in_lanes, JobRow.status == "running")))

    def turn(owner: str) -> tuple[int, float]:
        last_start = select(func.max(JobRow.started_at)).where(in_lanes, JobRow.owner == owner)
        return running[owner], session.scalar(last_start) or 0

    whose_turn = case({owner: rank for rank, owner in enumerate(sorted(owners, key=turn))}, value=JobRow.owner)
    order = whose_turn.nulls_last(), JobRow.lane == "runs", JobRow.created_at, JobRow.position
    in_order = select(JobRow).where(possible).order_by(*order)
    first = in_order.limit(1).with_for_update(skip_locked=True)
    if (job := session.scalar(first)) is None:
        return None
    if isinstance(job, RunRow) and (better := _better_start(session, job, in_order)) != job.id:
        job = session.scalar(first.where(JobRow.id == better)) or job
    if slot.admits and not (isinstance(job, RunRow) and slot.admits(job.id, job.spec)):
        return None  # No later job goes first, or a large run might never find a GPU empty.
    now = session.execute(select(Now())).scalar_one()
    job.token, job.lease_until, job.started_at = job.token + 1, now + seconds, job.started_at or now
    job.worker_id, job.slot = worker_id, place
    set_status(session, job, "running")
    return Lease(job.id, job.token, seconds)


def report(session: Session, lease: Lease, news: Sequence[Event], confirm: bool = False) -> Requested | None:
    """Renews the lease and stores the events. Returns what the user has asked for.

    With `confirm`, the job is about to make the change that users see, and can no longer be cancelled.
    """
    job = leased(session, lease)
    job.lease_until, job.is_confirmed = Now() + lease.seconds, job.is_confirmed or confirm
    progress.store(session, job, news)
    return job.requested


def release(session: Session, lease: Lease, ending: Ending) -> None:
    _conclude(session, leased(session, lease), ending)


def reclaim_one_expired(session: Session) -> str | None:
    """Ends the attempt of a worker that has gone silent. One to a transaction, which keeps the order of locks."""
    expired = select(JobRow).where(JobRow.status == "running", JobRow.lease_until < Now())
    if (job := session.scalar(expired.limit(1).with_for_update(skip_locked=True))) is None:
        return None
    _conclude(session, job, Ending(outcome="crashed", error="Its worker stopped answering."))
    return job.id


def revoke(session: Session, job: JobRow) -> None:
    """Cancels a job at once, unless it has ended or is confirmed. Its worker then finds its lease lost."""
    session.refresh(job, with_for_update=True)
    if job.status in UNFINISHED and not job.is_confirmed:
        set_status(session, job, "cancelled")


def set_status(session: Session, job: JobRow, status: Status, error: str | None = None) -> None:
    """The job's row must be locked."""
    job.status, job.error, job.requested = status, error, None
    job.ended_at = session.scalar(select(Now())) if status in ENDED else None
    if isinstance(job, RunRow):
        job.curating = None
        events.append(session, job, [StatusChanged(status=status, error=error)])
    if status in ENDED:
        endings.tell_of_job(session, job)


def leased(session: Session, lease: Lease) -> JobRow:
    """The job's row, locked. Raises `LeaseLost` if it is no longer under this lease."""
    job = session.get(JobRow, lease.job_id, with_for_update=True)
    if job is None or job.token != lease.token or job.status != "running":
        raise LeaseLost
    return job


def _better_start(session: Session, first: RunRow, in_order: Select[Any]) -> str:
    """The id of the run to start where this one is next. With one slot in all, the order gains nothing."""
    if (session.scalar(select(func.sum(WorkerRow.slots)).where(WorkerRow.alive_until > Now())) or 0) < 2:
        return first.id
    parts, columns = known(session), (RunRow.id, RunRow.experiment_id, RunRow.spec, RunRow.headline, RunRow.parent_id)

    def first_task(run: Any) -> str | None:
        with suppress(LookupError, TypeError):  # A damaged row fails in its own job, and holds up no other.
            is_past = run.parent_id or (run.headline and run.headline["learned"])
            return None if is_past or not (task := first_task_of(run.spec, parts)) else run.experiment_id + task
        return None

    if not first_task(first):
        return first.id
    queued = session.execute(in_order.with_only_columns(*columns).limit(LOOK_AHEAD)).all()
    in_training = set(map(first_task, session.execute(select(*columns).where(RunRow.status == "running"))))
    return queued[next_run([(first_task(run), run.spec) for run in queued], in_training, parts)].id


def _conclude(session: Session, job: JobRow, ending: Ending) -> None:
    if ending.outcome in ("completed", "failed"):
        set_status(session, job, ending.outcome, ending.error)
    elif ending.outcome == "curating" and job.requested != "cancel" and isinstance(job, RunRow):
        set_status(session, job, "paused")
        job.curating = len(job.result["accuracy"]) if job.result else None
    elif job.requested:
        set_status(session, job, "paused" if job.requested == "pause" else "cancelled")
    else:
        job.crashes += ending.outcome == "crashed"
        if job.crashes < MAX_CRASHES:
            set_status(session, job, "queued")
        else:
            set_status(session, job, "failed", ending.for_good().error)
