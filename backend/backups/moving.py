"""Moving a home's runs, datasets and models into an object store, and back.

One folder at a time is copied whole and only then removed, so a move that is stopped loses nothing and can go on.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from retentia.backend.backups.archive import FOLDERS
from retentia.shared.data.reading import forget
from retentia.shared.db import folders, workers
from retentia.shared.db.database import Database
from retentia.shared.db.tables import FolderRow, PushRow, ServerFileRow, StoreRow
from retentia.shared.errors import InputError
from retentia.shared.remote.bucket import Bucket
from retentia.shared.remote.listing import differences, scan
from retentia.shared.remote.storage import RemoteStorage
from retentia.shared.remote.store import MARK
from retentia.shared.results.events import Report
from retentia.shared.settings import Settings
from retentia.shared.storage.files import flocked
from retentia.shared.storage.staging import staging, sweep

_URL = "RETENTIA_STORAGE_URL"


def begin_in_store(settings: Settings, database: Database) -> None:
    """A database that has no files yet needs no move, and takes the store that the settings name."""
    with database.reading() as session:
        row = session.scalar(select(StoreRow))
        is_new = (not row or row.moving_to == "store") and not folders.keys(session)
    if settings.storage_url and is_new:
        _take_store(settings.storage_url, database)
        _set_moving(database, None)


def check_is_free(url: str, own: str | None = None) -> None:
    """Refuses a store that does not work, or whose mark is not this one."""
    (bucket := Bucket(url)).probe()
    if bucket.get(MARK) not in (None, own and own.encode()):
        raise InputError(_URL, f"{url} has another database's files. Name another prefix.")


def to_store(settings: Settings, report: Report) -> int:
    """Returns how many folders it has moved."""
    with _stopped(settings) as storage:
        with storage.database.reading() as session:
            keys, row = folders.keys(session), session.scalar(select(StoreRow))
        if row and not row.moving_to:
            return 0
        here = [key for key in keys if (settings.home / key).is_dir()]
        if not (row or here) and any(not key.startswith("runs/") for key in keys):
            raise InputError("--home", f"{settings.home} has none of this database's files. Name the server's home.")
        _take_store(storage.store.url, storage.database)
        for number, key in enumerate(here, 1):
            report(f"{number:,} of {len(here):,}: {key}")
            storage.upload(key, folder := settings.home / key, report)
            _forget_decoded(folder, settings)
            with staging(folder.parent) as gone:  # At once, or half of it would be taken for the whole next time.
                folder.rename(gone / folder.name)
        for kind in FOLDERS:
            sweep(settings.home / kind)
        _set_moving(storage.database, None)
        return len(here)


def to_home(settings: Settings, report: Report) -> int:
    """Returns how many folders it has moved. The store is left empty."""
    with _stopped(settings) as storage:
        store, database = storage.store, storage.database
        with database.reading() as session:
            if not (row := session.scalar(select(StoreRow))):
                return 0
            stored = session.scalars(select(FolderRow.key).order_by(FolderRow.key)).all()
        store.check() if stored else check_is_free(store.url, row.id)  # The mark goes last.
        wanted = [key for key in stored if key.partition("/")[0] in FOLDERS]
        for key in wanted:
            if (folder := settings.home / key).exists() and differences(scan(folder), store.listing(key)[1], folder):
                raise InputError("--home", f"{folder} is in the way, and is not what the store has. Move it away.")
        _set_moving(database, "home")
        for number, key in enumerate(wanted, 1):
            report(f"{number:,} of {len(wanted):,}: {key}")
            if not (folder := settings.home / key).exists():
                folder.parent.mkdir(exist_ok=True)
                with staging(folder.parent) as aside:
                    store.download_all(key, aside / folder.name, report)
                    (aside / folder.name).rename(folder)
        os.sync()
        for key in stored:
            store.remove(key)
        with database.writing() as session:
            session.execute(update(PushRow).values(is_open=False, due_at=0))
            session.execute(delete(ServerFileRow))
        store.collect()
        for copy in storage.cache.root.glob("*/*/"):
            _forget_decoded(copy, settings)
        shutil.rmtree(storage.cache.root, ignore_errors=True)
        Bucket(store.url).delete([MARK])
        with database.writing() as session:
            session.execute(delete(StoreRow))
        return len(wanted)


@contextmanager
def _stopped(settings: Settings) -> Iterator[RemoteStorage]:
    if not settings.storage_url:
        raise InputError(_URL, "set it to the store, as in s3://bucket/prefix.")
    with ExitStack() as stack:
        try:
            stack.enter_context(flocked(settings.serving_lock, is_shared=False))
        except BlockingIOError:
            raise InputError("--home", f"a server or another move is using {settings.home}. Stop it first.") from None
        stack.callback((database := Database(settings.database)).engine.dispose)
        with database.reading() as session:
            for worker in workers.alive(session):
                raise InputError("--home", f"a worker on {worker.host} is still at work. Stop every worker first.")
        yield RemoteStorage(settings, database)


def _take_store(url: str, database: Database) -> None:
    """Marks the store as this database's. The row comes first, so that a crash leaves no mark that is nobody's."""
    with database.reading() as session:
        row, has_files = session.scalar(select(StoreRow)), session.scalar(select(FolderRow.key).limit(1))
    if not row:
        check_is_free(url)
        with suppress(IntegrityError), database.writing() as session:  # Servers may start together.
            session.add(StoreRow(id=secrets.token_hex(16), url=url, moving_to="store"))
        return _take_store(url, database)
    check_is_free(url, row.id)
    if has_files and Bucket(url).get(MARK) is None:
        raise InputError(_URL, f"some of this database's files are in {row.url} already. Name that store.")
    Bucket(url).put(MARK, row.id.encode())
    with database.writing() as session:
        session.execute(update(StoreRow).where(StoreRow.moving_to.is_not(None)).values(url=url, moving_to="store"))


def _set_moving(database: Database, to: str | None) -> None:
    with database.writing() as session:
        session.execute(update(StoreRow).values(moving_to=to))


def _forget_decoded(folder: Path, settings: Settings) -> None:
    for source in folder.iterdir() if folder.parent.name in ("datasets", "server") else []:
        forget(source, settings.places)
