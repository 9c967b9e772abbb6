"""What SQL knows of the folders in an object store."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.tables import DatasetRow, ModelRow, PushRow, RunRow

_LATE_SECONDS = 180  # Longer than a request to the store may take.


def keys(session: Session) -> list[str]:
    """Those of all runs, datasets and models. A run that has not started has no folder yet."""
    tables = {"runs": RunRow.id, "datasets": DatasetRow.id, "models": ModelRow.id}
    return [f"{kind}/{key}" for kind, column in tables.items() for key in session.scalars(select(column))]


def lock(session: Session, key: str) -> None:
    """Makes writers of this folder take turns, even while it has no row. On SQLite all writers do."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(func.hashtext(key))))


def collect_soon(session: Session, key: str) -> None:
    session.add(PushRow(folder=key, is_open=False, due_at=Now()))


def abandon_pushes(session: Session, key: str) -> None:
    """Makes garbage of all that is on its way to this folder. Their rows stay, for objects that arrive late."""
    session.execute(update(PushRow).filter_by(folder=key).values(is_open=False, due_at=Now() + _LATE_SECONDS))
    collect_soon(session, key)
