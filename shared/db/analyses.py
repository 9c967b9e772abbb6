"""The queue of analyses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.queues import JobLease, Queue
from retentia.shared.db.tables import AnalysisRow, Json, new_id
from retentia.shared.errors import NotFound


@dataclass(frozen=True)
class AnalysisLease(JobLease):
    stages: int

    @property
    def analysis_id(self) -> str:
        return self.job_id

    def __str__(self) -> str:
        return f"Analysis {self.job_id}"


def find(session: Session, run_id: str, options: Json, stages: int, code: str | None) -> AnalysisRow | None:
    """A question about the same checkpoints is answered once, unless that came to nothing or its `code` has changed."""
    usable = (row for row in of_run(session, run_id) if row.status not in ("failed", "cancelled"))
    return next((row for row in usable if (row.options, row.stages, row.code) == (options, stages, code)), None)


def request(
    session: Session,
    run_id: str,
    options: Json,
    stages: int,
    plugins: Collection[str] = (),
    code: str | None = None,
    owner: str = "",
) -> AnalysisRow:
    if row := find(session, run_id, options, stages, code):
        return row
    row = AnalysisRow(
        id=new_id(),
        run_id=run_id,
        options=options,
        stages=stages,
        plugins=" ".join(plugins),
        code=code,
        owner=owner,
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


def _lease(row: AnalysisRow, seconds: float) -> AnalysisLease:
    return AnalysisLease(row.run_id, row.token, seconds, row.options, row.id, row.stages, plugins=row.plugins.split())


QUEUE = Queue(AnalysisRow, _lease)
any_waiting, claim, report, release = QUEUE.any_waiting, QUEUE.claim, QUEUE.report, QUEUE.release
