"""Following a folder: setting it up, and seeing what has arrived."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field, StringConstraints
from sqlalchemy import delete

from retentia.backend.following import ledger
from retentia.backend.http import schemas
from retentia.backend.http.schemas import Id, Limit, Offset, Page
from retentia.backend.http.services import Injected
from retentia.backend.models.service import folder_of
from retentia.shared.db import models
from retentia.shared.db.tables import FollowRow
from retentia.shared.errors import Conflict, InputError
from retentia.shared.models.following import LONGEST_QUIET, QUIET_SECONDS, Arrival, skipping_all
from retentia.shared.models.lifecycle import spec_for_update
from retentia.shared.schemas import Schema, Text, Values

router = APIRouter(prefix="/models/{model_id}/follow", tags=["models"])


class FollowRequest(schemas.Request):
    folder: Annotated[Text, StringConstraints(min_length=1, max_length=1000)]
    """Under the data root."""
    only_new: bool = False
    """Passes over what is there when following begins."""
    quiet_seconds: float = Field(QUIET_SECONDS, ge=0, le=LONGEST_QUIET)
    """A file or subfolder is complete once nothing in it has changed for so long."""
    set: Values = {}
    """For each of its updates: `train.` and `augment.` options, and how the files are read."""


class TakingAgain(schemas.Request):
    name: Annotated[str, StringConstraints(max_length=1000)]
    """Of a file or subfolder in the followed folder."""


class Following(Schema):
    folder: str | None = None
    """Null if it follows none."""
    quiet_seconds: float = QUIET_SECONDS
    set: Values = {}
    looked_at: datetime | None = None
    problem: str | None = None
    """Why the last look failed."""
    arrivals: Page[Arrival]
    """Newest first."""


@router.get("")
def get_following(model_id: Id, services: Injected, limit: Limit = 50, offset: Offset = 0) -> Following:
    root = services.settings.places.data_root.resolve()
    with services.database.reading() as session:
        if not (row := session.get(FollowRow, models.get(session, model_id).id)):
            return Following(arrivals=Page(items=[], total=0, limit=limit, offset=offset))
        known = ledger.read(session, model_id, root)
    arrivals = {path.name: entry.shown() for path, entry in known.items() if path.parent == root / row.folder}
    for one in map(Arrival.model_validate, row.pending):
        arrivals[one.name] = one
    listed = sorted(arrivals.values(), key=lambda one: (one.at, one.name), reverse=True)
    page = Page[Arrival](items=listed[offset : offset + limit], total=len(listed), limit=limit, offset=offset)
    return Following.model_validate(vars(row) | {"set": row.options, "arrivals": page})


@router.put("")
def follow_folder(model_id: Id, wanted: FollowRequest, request: Request, services: Injected) -> Following:
    """Each file or subfolder there becomes a batch once it is complete. A model follows one folder at a time."""
    spec_for_update(folder_of(model_id, services).header(), wanted.set, services.parts())
    folder = ledger.located(wanted.folder, root := services.settings.places.data_root.resolve())
    there, relative = skipping_all(folder, {}), folder.relative_to(root).as_posix()
    with services.database.writing() as session:
        models.get(session, model_id, lock=True)
        row = session.get(FollowRow, model_id, with_for_update=True) or FollowRow(model_id=model_id)
        skipped = {}
        if row.folder != relative:
            known = ledger.read(session, model_id, root)
            skipped = {path: entry for path, entry in there.items() if wanted.only_new and path not in known}
            row.folder, row.pending, row.problem, row.looked_at = relative, [], None, None
        row.quiet_seconds, row.options, row.due_at = wanted.quiet_seconds, wanted.set, 0
        ledger.write(session, row, skipped, root)
        session.add(row)
    request.state.detail = f"folder {relative}"
    return get_following(model_id, services)


@router.delete("", status_code=204)
def stop_following(model_id: Id, services: Injected) -> None:
    """A batch that is queued is still learned. The model remembers what it has taken, in case it follows again."""
    with services.database.writing() as session:
        session.execute(delete(FollowRow).filter_by(model_id=models.get(session, model_id, lock=True).id))


@router.post("/again")
def take_again(model_id: Id, wanted: TakingAgain, request: Request, services: Injected) -> Following:
    """Takes one that has failed, was skipped or has been learned already, as it is now."""
    root = services.settings.places.data_root.resolve()
    with services.database.writing() as session:
        models.get(session, model_id, lock=True)
        if not (row := session.get(FollowRow, model_id, with_for_update=True)):
            raise Conflict("This model follows no folder.")
        entry = ledger.read(session, model_id, root).get(path := root / row.folder / wanted.name)
        if not (entry and path.parent == root / row.folder and path.exists()):
            raise InputError("name", "nothing of that name has come through the folder and is still in it.")
        if entry.state not in ("queued", "running"):
            ledger.write(session, row, {path: entry.wanted_again()}, root)
            row.due_at = 0
    request.state.detail = entry.name
    return get_following(model_id, services)
