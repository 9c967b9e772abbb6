"""The server's models, and their jobs. All else about a model is in its folder."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.jobs import UNFINISHED
from retentia.shared.db.tables import ModelJobRow, ModelRow
from retentia.shared.errors import NotFound

QUICK = "labels", "classes", "erase"
"""The actions that train nothing."""


def add(session: Session, model_id: str, name: str, owner: str = "") -> None:
    session.add(ModelRow(id=model_id, name=name, owner=owner, created_at=session.scalar(select(Now()))))
    session.flush()


def get(session: Session, model_id: str, lock: bool = False) -> ModelRow:
    if (row := session.get(ModelRow, model_id, with_for_update=lock or None)) is None:
        raise NotFound(f"There is no model {model_id}. It may have been deleted.")
    return row


def queue(session: Session, model_id: str, action: str, plugins: Collection[str], **columns: Any) -> ModelJobRow:
    """A job that runs after the model's earlier ones. A quick one does not wait for another model's training."""
    row = ModelJobRow(
        model_id=model_id,
        action=action,
        owner=get(session, model_id, lock=True).owner,
        lane="labels" if action in QUICK else "updates",
        plugins=" ".join(plugins),
        chain=model_id,
        after=count_jobs(session, model_id),
        created_at=session.scalar(select(Now())),
        **columns,
    )
    session.add(row)
    session.flush()
    return row


def get_job(session: Session, model_id: str, job_id: str) -> ModelJobRow:
    if (row := session.get(ModelJobRow, job_id)) is None or row.model_id != model_id:
        raise NotFound(f"Model {model_id} has no job {job_id}.")
    return row


def jobs_of(
    session: Session, model_id: str, *only: ColumnElement[bool], limit: int | None = None, offset: int = 0
) -> Sequence[ModelJobRow]:
    """Newest first."""
    query = select(ModelJobRow).filter_by(model_id=model_id).where(*only).order_by(ModelJobRow.after.desc())
    return session.scalars(query.limit(limit).offset(offset)).all()


def count_jobs(session: Session, model_id: str) -> int:
    return session.execute(select(func.count(ModelJobRow.id)).filter_by(model_id=model_id)).scalar_one()


def is_awaited(session: Session, dataset_id: str) -> bool:
    """Whether an update has still to read it."""
    return bool(
        session.scalar(select(exists().where(ModelJobRow.source == dataset_id, ModelJobRow.status.in_(UNFINISHED))))
    )
