"""The analyses that have been asked for."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.tables import AnalysisRow, Json, new_id
from retentia.shared.errors import NotFound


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
        lane="analyses",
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
