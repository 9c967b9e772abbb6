"""Storing and deleting datasets. A new one is prepared aside and moved into place, so a failure leaves nothing."""

import errno
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import func, select
from sqlalchemy.orm import Session
from starlette.requests import ClientDisconnect

from retentia.backend.datasets import previews
from retentia.backend.datasets.schemas import DatasetUse
from retentia.backend.http.services import Services
from retentia.shared.data.archive import ARCHIVE_SUFFIXES
from retentia.shared.data.dataset import listed, source_error, suffix_of
from retentia.shared.data.images.npz import ARRAY_SUFFIXES
from retentia.shared.data.isolation import in_reader
from retentia.shared.data.reading import locate
from retentia.shared.data.tables.rows import TABLE_SUFFIXES, TEXT_SUFFIX
from retentia.shared.data.tree import is_image
from retentia.shared.data.uploads import DATASET_ID, REGISTERED, confine
from retentia.shared.db import models
from retentia.shared.db.database import Now
from retentia.shared.db.tables import DatasetRow, DatasetUseRow, ExperimentRow, RunRow
from retentia.shared.errors import Conflict, InputError, NotFound
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import READING
from retentia.shared.storage.staging import staging, sweep_home

FILE_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}
_SUFFIXES = sorted({*ARCHIVE_SUFFIXES, *ARRAY_SUFFIXES, *TABLE_SUFFIXES, TEXT_SUFFIX})


def upload_name(given: str) -> str:
    name = PureWindowsPath(given).name.lstrip(". ")
    if not name or not name.isprintable() or len(name.encode(errors="replace")) > 200:
        raise InputError("name", "give the file's name, in at most 200 bytes of printable characters.")
    if is_image(Path(name)):
        raise InputError("name", f"{name} is one image. Put the images in a folder for each class, and zip those.")
    if suffix_of(Path(name)) not in _SUFFIXES:
        raise InputError("name", f"{name} is no dataset. Give a file that ends in {', '.join(_SUFFIXES)}.")
    return name


def _staging(services: Services) -> AbstractContextManager[Path]:
    """A staging folder whose name can be a dataset's id. It has the usual permissions, since it may be kept."""
    (root := services.settings.home / "uploads").mkdir(exist_ok=True)
    return staging(root, prefix="", mode=0o777)


@asynccontextmanager
async def received(request: Request, name: str, services: Services) -> AsyncIterator[Path]:
    """The request's body, streamed to a file that lies alone in a staging folder."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("body", "send the file itself and not a form, as curl does with -X POST -T FILE.")
    try:
        with _staging(services) as folder:
            with (folder / name).open("wb") as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
            yield folder / name
    except ClientDisconnect:
        raise HTTPException(400, "The upload broke off. Try it again.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise HTTPException(413, "The server's disk is full. Free some space, and upload again.") from None


def accept_upload(file: Path, services: Services, owner: str = "") -> DatasetRow:
    """Makes a dataset of `file`, which lies alone in a staging folder; or returns its owner's earlier, equal upload."""
    if not file.stat().st_size:
        raise source_error(f"{file.name} is empty. Check that it was saved, and upload it again.")
    return _store(file.parent, in_reader(file, previews.unpack_upload, file), file.name, None, owner, services)


def register(path: str, services: Services, owner: str = "") -> DatasetRow:
    places = DataPaths(services.settings.places.data_root)
    content = locate(relative := confine(path, places), places)
    with _staging(services) as folder:
        (folder / REGISTERED).write_text(relative, encoding="utf-8")
        return _store(folder, content, content.name, relative, owner, services)


def get(session: Session, dataset_id: str, lock: bool = False) -> DatasetRow:
    if (row := session.get(DatasetRow, dataset_id, with_for_update=lock or None)) is None:
        raise NotFound(f"There is no dataset {dataset_id}. It may have been deleted.")
    return row


def experiments_using(session: Session, dataset_ids: list[str]) -> defaultdict[str, list[DatasetUse]]:
    """By dataset, the experiments whose runs read it, newest first."""
    uses = (
        select(DatasetUseRow.dataset_id, ExperimentRow.id, ExperimentRow.name, func.count())
        .join(RunRow, RunRow.id == DatasetUseRow.run_id)
        .join(ExperimentRow, ExperimentRow.id == RunRow.experiment_id)
        .where(DatasetUseRow.dataset_id.in_(dataset_ids))
        .group_by(DatasetUseRow.dataset_id, ExperimentRow.id)
        .order_by(ExperimentRow.created_at.desc())
    )
    found = defaultdict(list)
    for dataset_id, experiment_id, name, runs in session.execute(uses):
        found[dataset_id].append(DatasetUse(id=experiment_id, name=name, runs=runs))
    return found


def delete(dataset_id: str, services: Services) -> None:
    with services.database.writing() as session:
        row = get(session, dataset_id, lock=True)
        if users := experiments_using(session, [row.id])[row.id]:
            runs, names = sum(one.runs for one in users), listed([one.name for one in users])
            count = "1 run" if runs == 1 else f"{runs:,} runs"
            raise Conflict(
                f"{row.name} is the data of {count}, in {names}. Delete {'that' if runs == 1 else 'those'} first."
            )
        if models.is_awaited(session, row.id):
            raise Conflict(f"{row.name} is a batch that a model has yet to learn. Wait, or cancel that update.")
        session.delete(row)
    services.storage.remove(f"datasets/{row.id}")
    services.storage.withdraw([row.path] if row.path else [])
    sweep_home(services.settings.home)


def _store(folder: Path, content: Path, name: str, path: str | None, owner: str, services: Services) -> DatasetRow:
    kind, measured = in_reader(content, previews.examine, content, folder / ".cache")
    row = DatasetRow(id=folder.name, name=name, kind=kind, path=path, options={}, owner=owner, **vars(measured))
    same = select(DatasetRow).filter_by(content_hash=row.content_hash, path=path, kind=kind, owner=owner)
    earliest = same.order_by(DatasetRow.created_at).limit(1)
    with services.database.reading() as session:
        if first := session.scalar(earliest):
            return first
    with ExitStack() as undo:
        undo.callback(services.storage.remove, key := f"datasets/{row.id}")
        services.storage.add(key, folder)
        with services.database.writing() as session:
            if first := session.scalar(earliest):  # It was sent twice at once.
                return first
            row.created_at = session.execute(select(Now())).scalar_one()
            session.add(row)
        undo.pop_all()
    return row


def reading_options(source: object, services: Services) -> dict[str, Any]:
    if not (isinstance(source, str) and DATASET_ID.fullmatch(source)):
        return {}
    with services.database.reading() as session:
        saved = row.options if (row := session.get(DatasetRow, source)) else {}
    return {key: value for key, value in saved.items() if key.removeprefix("data.") in READING}
