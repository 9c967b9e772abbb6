"""What workers do to runs: claim one, report on it, and give it back."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import case, func, select, update
from sqlalchemy.orm import Session

from retentia.shared.db import events
from retentia.shared.db.database import Now
from retentia.shared.db.parts import needs_only
from retentia.shared.db.tables import Json, Requested, RunRow
from retentia.shared.results.events import Event, Progress, Recorded, Scored
from retentia.shared.results.result import Headline

MAX_CRASHES = 3

Outcome = Literal["completed", "stopped", "curating", "failed", "crashed"]


class LeaseLost(Exception):
    """The run has gone to another worker, or has been deleted."""


@dataclass(frozen=True)
class Lease:
    run_id: str
    """Of the run, or the model, in whose folder the job works."""
    token: int
    seconds: float
    spec: Json
    plugins: list[str] = field(default_factory=list, kw_only=True)

    def __str__(self) -> str:
        return f"Run {self.run_id}"


def claim(
    session: Session, worker_id: str, devices: Collection[str], seconds: float, plugins: Collection[str] = ()
) -> Lease | None:
    """A queued run that one of these devices can train, and that needs no other plug-ins than these.

    Users take turns: it is the oldest run of whoever has the fewest running, and then has waited longest for a start.
    """
    queued = RunRow.status == "queued"
    possible = queued, RunRow.device.in_([*devices, "auto"]), needs_only(session, plugins, RunRow.plugins, queued)
    waiting = select(RunRow.owner).where(*possible).group_by(RunRow.owner).order_by(func.min(RunRow.created_at))
    if not (owners := session.scalars(waiting).all()):
        return None
    running = Counter(session.scalars(select(RunRow.owner).filter_by(status="running")))

    def turn(owner: str) -> tuple[int, float]:
        return running[owner], session.scalar(select(func.max(RunRow.started_at)).filter_by(owner=owner)) or 0

    whose_turn = case({owner: place for place, owner in enumerate(sorted(owners, key=turn))}, value=RunRow.owner)
    oldest = (
        select(RunRow.id)
        .where(*possible)
        .order_by(whose_turn.nulls_last(), RunRow.created_at, RunRow.position)
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    taken = update(RunRow).where(RunRow.id == oldest.scalar_subquery())
    taken = taken.values(
        token=RunRow.token + 1,
        lease_until=Now() + seconds,
        worker_id=worker_id,
        started_at=func.coalesce(RunRow.started_at, Now()),
    )
    if (run := session.scalar(taken.returning(RunRow))) is None:
        return None
    events.set_status(session, run, "running")
    return Lease(run.id, run.token, seconds, run.spec, plugins=run.plugins.split())


def report(session: Session, lease: Lease, told: Sequence[Event]) -> Requested | None:
    """Renews the lease and stores the events that are new. Returns what the user has asked for."""
    run = _held(session, lease)
    run.lease_until = Now() + lease.seconds
    new = []
    for event in told:
        if isinstance(event, Recorded):
            if event.number <= run.last_recorded:
                continue
            run.last_recorded, run.crashes = event.number, 0
        if isinstance(event, Progress):
            if not event.total_steps and run.progress:  # While it starts up again, a run is as far as it was.
                event = event.model_copy(update={key: run.progress[key] for key in ("step", "total_steps")})
            run.progress = event.model_dump(mode="json")
        if isinstance(event, Scored):
            run.result, run.headline = event.result.model_dump(mode="json"), Headline.of(event.result).model_dump()
        new.append(event)
    events.append(session, run, new)
    return run.requested


def release(session: Session, lease: Lease, outcome: Outcome, error: str | None = None) -> None:
    _conclude(session, _held(session, lease), outcome, error)


def reclaim_one_expired(session: Session) -> str | None:
    """One to a transaction, which keeps the order of locks."""
    expired = select(RunRow).where(RunRow.status == "running", RunRow.lease_until < Now())
    if (run := session.scalar(expired.limit(1).with_for_update(skip_locked=True))) is None:
        return None
    _conclude(session, run, "crashed", "Its worker stopped answering.")
    return run.id


def _held(session: Session, lease: Lease) -> RunRow:
    run = session.get(RunRow, lease.run_id, with_for_update=True)
    if run is None or run.token != lease.token or run.status != "running":
        raise LeaseLost
    return run


def _conclude(session: Session, run: RunRow, outcome: Outcome, error: str | None) -> None:
    if outcome in ("completed", "failed"):
        events.set_status(session, run, outcome, error)
    elif outcome == "curating" and run.requested != "cancel":
        events.set_status(session, run, "paused")
        run.curating = len(run.result["accuracy"]) if run.result else None
    elif run.requested:
        events.set_status(session, run, "paused" if run.requested == "pause" else "cancelled")
    else:
        run.crashes += outcome == "crashed"
        if run.crashes < MAX_CRASHES:
            events.set_status(session, run, "queued")
        else:
            events.set_status(session, run, "failed", f"The run broke off {MAX_CRASHES} times in a row. {error}")
