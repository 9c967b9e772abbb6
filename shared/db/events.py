"""The event log. Whoever locks both a run and its experiment takes the run first."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from retentia.shared.db.tables import EventRow, ExperimentRow, Json, RunRow
from retentia.shared.results.events import CUMULATIVE, ENDED, Event, EventPacker, MemoryChanged, StatusChanged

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
    packer = EventPacker()
    if any(event.type in CUMULATIVE for event in events):
        for row in _cumulative(session, [run.id]):
            packer.unpack(json.loads(row.json))
    rows = [
        {
            "run_id": run.id,
            "in_run": run.last_event + offset,
            "experiment_id": run.experiment_id,
            "in_experiment": before + offset,
            "type": event.type,
            "json": _compact(packer.pack({"run_id": run.id} | event.model_dump(mode="json"))),
        }
        for offset, event in enumerate(events, 1)
    ]
    session.execute(insert(EventRow), rows)
    run.last_event += len(events)


def announce(session: Session, experiment_id: str, run_ids: Sequence[str]) -> None:
    """The first event of each of these new runs: that it is queued."""
    before, queued = advance(session, experiment_id, len(run_ids)) - len(run_ids), StatusChanged(status="queued")
    common = {"in_run": 1, "experiment_id": experiment_id, "type": queued.type}
    rows = [
        common | {"run_id": key, "in_experiment": number, "json": _compact({"run_id": key} | queued.model_dump())}
        for number, key in enumerate(run_ids, before + 1)
    ]
    session.execute(insert(EventRow), rows)


def read(session: Session, experiment_id: str, run_id: str | None, after: int) -> Page:
    """Of one run, or of the whole experiment, each in its own numbering."""
    number = EventRow.in_run if run_id else EventRow.in_experiment
    scope = EventRow.run_id == run_id if run_id else EventRow.experiment_id == experiment_id
    columns = (number, EventRow.type, EventRow.json, EventRow.run_id, EventRow.in_run)
    rows = session.execute(select(*columns).where(scope, number > after).order_by(number).limit(PAGE)).all()
    whole = _unpacked(session, {(row.run_id, row.in_run) for row in rows if row.type in CUMULATIVE})
    events = [(row[0], row.type, whole.get((row.run_id, row.in_run), row.json)) for row in rows]
    runs = RunRow.id == run_id if run_id else RunRow.experiment_id == experiment_id
    unended = session.scalar(select(RunRow.id).where(runs, RunRow.status.not_in(ENDED)).limit(1))
    return Page(events, is_last=len(events) < PAGE and unended is None)


def last_memory(session: Session, run_id: str) -> MemoryChanged | None:
    packer = EventPacker()
    told = [packer.unpack(json.loads(row.json)) for row in _cumulative(session, [run_id]) if row.type == "memory"]
    return MemoryChanged.model_validate(told[-1]) if told else None


def behind(session: Session, positions: Collection[Position]) -> list[Position]:
    """Those whose run or experiment has moved on, or is gone."""
    of_runs = select(RunRow.id, RunRow.last_event).where(RunRow.id.in_({p.run_id for p in positions if p.run_id}))
    of_experiments = select(ExperimentRow.id, ExperimentRow.last_event).where(
        ExperimentRow.id.in_({p.experiment_id for p in positions if not p.run_id})
    )
    last = {row.id: row.last_event for row in session.execute(of_runs.union_all(of_experiments))}
    return [p for p in positions if last.get(p.run_id or p.experiment_id) != p.after]


def _cumulative(session: Session, run_ids: Collection[str]) -> Sequence[EventRow]:
    query = select(EventRow).where(EventRow.run_id.in_(run_ids), EventRow.type.in_(CUMULATIVE))
    return session.scalars(query.order_by(EventRow.run_id, EventRow.in_run)).all() if run_ids else []


def _unpacked(session: Session, wanted: set[tuple[str, int]]) -> dict[tuple[str, int], str]:
    """The JSON of cumulative events, by run and number."""
    packers: dict[str, EventPacker] = defaultdict(EventPacker)
    rows = _cumulative(session, {run_id for run_id, _ in wanted})
    events = (((row.run_id, row.in_run), packers[row.run_id].unpack(json.loads(row.json))) for row in rows)
    return {key: _compact(event) for key, event in events if key in wanted}


def _compact(event: Json) -> str:
    return json.dumps(event, separators=(",", ":"))
