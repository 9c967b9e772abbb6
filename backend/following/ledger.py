"""A model's arrivals in SQL. Whoever changes them holds the model's row, and gives its following a new revision."""

from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.shared.db.tables import ArrivalRow, FollowRow, ModelJobRow, new_id
from retentia.shared.errors import InputError
from retentia.shared.models.following import Entry, Ledger


def read(session: Session, model_id: str, root: Path) -> dict[Path, Entry]:
    """Each entry that has a job is as that job is now."""
    columns = ArrivalRow.path, ArrivalRow.record, ModelJobRow.status, ModelJobRow.error, ModelJobRow.details["result"]
    query = select(*columns).outerjoin(ModelJobRow, ModelJobRow.id == ArrivalRow.job_id)
    ledger = {}
    for path, record, status, error, result in session.execute(query.where(ArrivalRow.model_id == model_id)):
        entry = Entry.model_validate(record)
        if status == "completed":
            entry = entry.concluded(result["version"], result["ship"], result["batch"], result["summary"])
        elif status:
            entry = entry.model_copy(update={"state": status, "note": error or ""})
        ledger[root / path] = entry
    return ledger


def write(session: Session, follow: FollowRow, changes: Ledger, root: Path) -> None:
    for path, entry in changes.items():
        record = entry.model_dump(mode="json", exclude={"note"} if entry.job else None)
        own = {"model_id": follow.model_id, "path": path.relative_to(root).as_posix()}
        session.merge(ArrivalRow(**own, job_id=entry.job, record=record))
    follow.revision = new_id()


def located(folder: str, root: Path) -> Path:
    """The folder, resolved. It must be within the data root; links inside it are a look's to judge."""
    try:
        path = (root / folder).resolve()
        if not path.is_relative_to(root) or folder.startswith("~"):
            raise InputError("folder", "the server follows only a folder inside its data root. Name it from there.")
        if path.is_dir() and str(path.relative_to(root)).isprintable():
            return path
    except (OSError, RuntimeError, ValueError):
        pass
    raise InputError("folder", f"the data root has no folder {folder}. Create it, or name another.")
