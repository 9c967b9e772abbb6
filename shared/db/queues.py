"""Queues of jobs that someone is waiting for. They have leases as runs do, and no pause: a broken job starts again."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Select, select, true
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.leases import MAX_CRASHES, Lease, LeaseLost, Outcome
from retentia.shared.db.parts import needs_only
from retentia.shared.db.tables import QueuedRow
from retentia.shared.results.events import Event

Row = TypeVar("Row", bound=QueuedRow)
UNFINISHED = ("queued", "running")


@dataclass(frozen=True)
class JobLease(Lease):
    job_id: str


class Queue(Generic[Row]):
    def __init__(
        self, table: type[Row], lease: Callable[[Row, float], JobLease], only: ColumnElement[bool] | None = None
    ) -> None:
        """It hands out `only` those jobs."""
        abandoned = (table.status == "running") & (table.lease_until < Now())
        self._table, self._lease = table, lease
        self._waiting = ((table.status == "queued") | abandoned) & (true() if only is None else only)

    def any_waiting(self, session: Session, plugins: Collection[str] = ()) -> bool:
        return session.scalar(self._oldest(session, plugins)) is not None

    def claim(self, session: Session, seconds: float, plugins: Collection[str] = ()) -> JobLease | None:
        if (row := session.scalar(self._oldest(session, plugins).with_for_update(skip_locked=True))) is None:
            return None
        if row.token >= MAX_CRASHES:
            row.status, row.error = "failed", f"It broke off {MAX_CRASHES} times. {row.error or ''}".strip()
            return None
        row.status, row.token, row.lease_until = "running", row.token + 1, Now() + seconds
        return self._lease(row, seconds)

    def report(self, session: Session, lease: JobLease, told: Sequence[Event]) -> None:
        row = self._held(session, lease)
        row.lease_until = Now() + lease.seconds
        for event in told:
            row.hear(event)

    def release(self, session: Session, lease: JobLease, outcome: Outcome, error: str | None = None) -> None:
        row = self._held(session, lease)
        row.status, row.error, row.activity = outcome if outcome in ("completed", "failed") else "queued", error, None

    def _oldest(self, session: Session, plugins: Collection[str]) -> Select[Any]:
        possible = needs_only(session, plugins, self._table.plugins, self._waiting)
        return select(self._table).where(self._waiting, possible).order_by(self._table.created_at).limit(1)

    def _held(self, session: Session, lease: JobLease) -> Row:
        row = session.get(self._table, lease.job_id, with_for_update=True)
        if row is None or row.token != lease.token or row.status != "running":
            raise LeaseLost
        return row


def cancel(session: Session, row: Row) -> Row:
    """Its worker then finds its lease lost, and ends the process."""
    session.refresh(row, with_for_update=True)
    if row.status in UNFINISHED:
        row.status, row.activity = "cancelled", None
    return row
