"""The event log. Whoever locks both a run and its experiment takes the run first."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from retentia.shared.events import ENDED, Event, MemoryChanged, Status, StatusChanged
from retentia.shared.store.database import Now
from retentia.shared.store.tables import EventRow, ExperimentRow, RunRow

PAGE = 500


class Position(NamedTuple):
    """How far a reader has got with one run, or with a whole experiment."""

    experiment_id: str
    run_id: str | None
    after: int


@dataclass(frozen=True)
class Page:
    events: list[tuple[int, str, str]]
    """Number, type and JSON."""
    is_last: bool
    """There are no more, and no run is left to make any."""


def advance(session: Session, experiment_id: str, count: int) -> int:
    """Takes so many of the experiment's event numbers, and returns the last."""
    counter = update(ExperimentRow).filter_by(id=experiment_id).values(last_event=ExperimentRow.last_event + count)
    return session.execute(counter.returning(ExperimentRow.last_event)).scalar_one()


def append(session: Session, run: RunRow, events: Sequence[Event]) -> None:
    """The run's row must be locked."""
    if not events:
        return
    before = advance(session, run.experiment_id, len(events)) - len(events)
    rows = [
        {
            "run_id": run.id,
            "in_run": run.last_event + offset,
            "experiment_id": run.experiment_id,
            "in_experiment": before + offset,
            "type": event.type,
            "json": json.dumps({"run_id": run.id} | event.model_dump(mode="json"), separators=(",", ":")),
        }
        for offset, event in enumerate(events, 1)
    ]
    session.execute(insert(EventRow), rows)
    run.last_event += len(events)


def set_status(session: Session, run: RunRow, status: Status, error: str | None = None) -> None:
    run.status, run.error, run.wish, run.curating = status, error, None, None
    run.ended_at = session.scalar(select(Now())) if status in ENDED else None
    append(session, run, [StatusChanged(status=status, error=error)])


def read(session: Session, experiment_id: str, run_id: str | None, after: int) -> Page:
    """Of one run, or of the whole experiment, each in its own numbering."""
    number = EventRow.in_run if run_id else EventRow.in_experiment
    scope = EventRow.run_id == run_id if run_id else EventRow.experiment_id == experiment_id
    query = select(number, EventRow.type, EventRow.json).where(scope, number > after).order_by(number).limit(PAGE)
    events = [(row[0], row[1], row[2]) for row in session.execute(query)]
    runs = RunRow.id == run_id if run_id else RunRow.experiment_id == experiment_id
    unended = session.scalar(select(RunRow.id).where(runs, RunRow.status.not_in(ENDED)).limit(1))
    return Page(events, is_last=len(events) < PAGE and unended is None)


def last_memory(session: Session, run_id: str) -> MemoryChanged | None:
    query = select(EventRow.json).filter_by(run_id=run_id, type="memory").order_by(EventRow.in_run.desc())
    found = session.scalar(query.limit(1))
    return MemoryChanged.model_validate_json(found) if found else None


def behind(session: Session, positions: Collection[Position]) -> list[Position]:
    """Those whose run or experiment has moved on, or is gone."""
    of_runs = select(RunRow.id, RunRow.last_event).where(RunRow.id.in_({p.run_id for p in positions if p.run_id}))
    of_experiments = select(ExperimentRow.id, ExperimentRow.last_event).where(
        ExperimentRow.id.in_({p.experiment_id for p in positions if not p.run_id})
    )
    last = {row.id: row.last_event for row in session.execute(of_runs.union_all(of_experiments))}
    return [p for p in positions if last.get(p.run_id or p.experiment_id) != p.after]
