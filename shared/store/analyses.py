"""The queue of analyses. It has leases as runs do, and no pause: an analysis that breaks off starts again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from retentia.shared.events import Event, Progress
from retentia.shared.store.database import Now
from retentia.shared.store.experiments import NotFound, new_id
from retentia.shared.store.leases import MAX_CRASHES, Lease, LeaseLost, Outcome
from retentia.shared.store.parts import needs_only
from retentia.shared.store.tables import AnalysisRow, Json

_WAITING = (AnalysisRow.status == "queued") | ((AnalysisRow.status == "running") & (AnalysisRow.lease_until < Now()))


@dataclass(frozen=True)
class AnalysisLease(Lease):
    analysis_id: str
    stages: int

    def __str__(self) -> str:
        return f"Analysis {self.analysis_id}"


def request(
    session: Session, run_id: str, options: Json, stages: int, plugins: Collection[str] = (), code: str | None = None
) -> AnalysisRow:
    """A question about the same checkpoints is answered once, unless that came to nothing or its `code` has changed."""
    for row in of_run(session, run_id):
        if (row.options, row.stages, row.code) == (options, stages, code) and row.status not in ("failed", "cancelled"):
            return row
    row = AnalysisRow(
        id=new_id(),
        run_id=run_id,
        options=options,
        stages=stages,
        plugins=" ".join(plugins),
        code=code,
        created_at=session.scalar(select(Now())),
    )
    session.add(row)
    session.flush()
    return row


def of_run(session: Session, run_id: str) -> Sequence[AnalysisRow]:
    return session.scalars(select(AnalysisRow).filter_by(run_id=run_id).order_by(AnalysisRow.created_at.desc())).all()


def get(session: Session, analysis_id: str) -> AnalysisRow:
    if (row := session.get(AnalysisRow, analysis_id)) is None:
        raise NotFound(f"There is no analysis {analysis_id}. Its run may have been deleted.")
    return row


def cancel(session: Session, analysis_id: str) -> AnalysisRow:
    """Its worker then finds its lease lost, and ends the process."""
    session.refresh(row := get(session, analysis_id), with_for_update=True)
    if row.status in ("queued", "running"):
        row.status, row.activity = "cancelled", None
    return row


def any_waiting(session: Session, plugins: Collection[str] = ()) -> bool:
    return session.scalar(_oldest(session, plugins)) is not None


def claim(session: Session, seconds: float, plugins: Collection[str] = ()) -> AnalysisLease | None:
    if (row := session.scalar(_oldest(session, plugins).with_for_update(skip_locked=True))) is None:
        return None
    if row.token >= MAX_CRASHES:
        row.status, row.error = "failed", f"The analysis broke off {MAX_CRASHES} times. {row.error or ''}".strip()
        return None
    row.status, row.token, row.lease_until = "running", row.token + 1, Now() + seconds
    return AnalysisLease(row.run_id, row.token, seconds, row.options, row.id, row.stages, plugins=row.plugins.split())


def report(session: Session, lease: AnalysisLease, told: Sequence[Event]) -> None:
    row = _held(session, lease)
    row.lease_until = Now() + lease.seconds
    row.activity = next((event.activity for event in reversed(told) if isinstance(event, Progress)), row.activity)


def release(session: Session, lease: AnalysisLease, outcome: Outcome, error: str | None = None) -> None:
    row = _held(session, lease)
    row.status, row.error, row.activity = outcome if outcome in ("completed", "failed") else "queued", error, None


def _oldest(session: Session, plugins: Collection[str]) -> Select[Any]:
    possible = needs_only(session, plugins, AnalysisRow.plugins, _WAITING)
    return select(AnalysisRow).where(_WAITING, possible).order_by(AnalysisRow.created_at).limit(1)


def _held(session: Session, lease: AnalysisLease) -> AnalysisRow:
    row = session.get(AnalysisRow, lease.analysis_id, with_for_update=True)
    if row is None or row.token != lease.token or row.status != "running":
        raise LeaseLost
    return row
