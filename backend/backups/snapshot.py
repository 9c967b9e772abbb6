"""One archive of the database and the home folder, taken while the server works.

The database is read first, at one moment, and the files after it. A run whose files are ahead of its row goes on from
them, as it does after any crash. The archive holds the rows as SQLite, so it restores to either kind of database.
"""

import os
import shutil
from contextlib import nullcontext
from pathlib import Path

from sqlalchemy import Connection, delete, select, update

from retentia.backend.backups.archive import DATA, FOLDERS, ROWS, pack
from retentia.backend.backups.rows import copy_rows, revision_of, tables_of
from retentia.shared.db import jobs
from retentia.shared.db.database import Database
from retentia.shared.errors import InputError
from retentia.shared.models.folder import HEADER_LOCK
from retentia.shared.models.jobs import order_file
from retentia.shared.remote.storage import RemoteStorage, open_storage
from retentia.shared.settings import Settings
from retentia.shared.storage.files import UNFINISHED, locked
from retentia.shared.storage.runs import checkpoint_files
from retentia.shared.storage.staging import staging, sweep_home

_LEFT_OUT = [f"*{UNFINISHED}", ".lock", ".*.lock"]


def back_up(settings: Settings, archive: Path) -> None:
    """Writes the archive, for its owner alone. An earlier one of that name stays until the new one is whole."""
    if isinstance(settings.database, Path) and not settings.database.exists():
        raise InputError("--home", f"{settings.home} has no database.")
    sweep_home(settings.home)
    archive.parent.mkdir(parents=True, exist_ok=True)
    with staging(settings.home) as scratch, staging(archive.parent) as aside:
        _snapshot(settings, scratch)
        roots = {name: scratch / name for name in (ROWS, *FOLDERS)}
        if (settings.home / DATA).resolve() == settings.places.data_root.resolve():
            roots[DATA] = settings.home / DATA
        with (aside / archive.name).open("wb") as file:
            os.fchmod(file.fileno(), 0o600)
            pack(roots, file)
            file.flush()
            os.fsync(file.fileno())
        (aside / archive.name).replace(archive)


def _snapshot(settings: Settings, scratch: Path) -> None:
    live, copy = Database(settings.database), Database(scratch / ROWS)
    storage = open_storage(settings, live)
    try:
        with copy.writers.begin() as rows, live.reading() as session:
            if not revision_of(session.connection()):
                raise InputError("--home", "the database is empty.")
            if settings.storage_url or "store" in tables_of(session.connection()):
                storage.check(session)
            copy_rows(session.connection(), rows)
        with copy.writers.begin() as rows:
            tables = tables_of(rows)
            for name in (name for name in FOLDERS if name in tables):
                for key in rows.scalars(select(tables[name].c.id)).all():
                    if isinstance(storage, RemoteStorage):
                        storage.store.download_all(f"{name}/{key}", scratch / name / key, lambda activity: None)
                    else:
                        _link(name, settings.home / name / key, scratch / name / key)
            with live.reading() as session:
                _catch_up(session.connection(), rows, scratch)
    finally:
        live.engine.dispose()
        copy.engine.dispose()


def _link(kind: str, folder: Path, copy: Path) -> None:
    """Files are only ever replaced, so hard links keep them as they are, at no cost."""
    left_out = {"runs": _LEFT_OUT, "models": [*_LEFT_OUT, "scratch"]}.get(kind, [])
    while folder.is_dir():
        try:
            with locked(folder / HEADER_LOCK) if kind == "models" else nullcontext():
                before = checkpoint_files(folder)
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(folder, copy, copy_function=_link_or_copy, ignore=shutil.ignore_patterns(*left_out))
            if before == checkpoint_files(folder):  # Then none of the tensors that they name was removed meanwhile.
                return
        except shutil.Error as errors:
            if not all("No such file" in why for _, _, why in errors.args[0]):
                raise
        except FileNotFoundError:
            pass


def _link_or_copy(file: str, copy: str) -> None:
    try:
        os.link(os.path.realpath(file), copy)
    except OSError:  # As where the folder is a link to another disk.
        shutil.copy2(file, copy)


def _catch_up(live: Connection, rows: Connection, files: Path) -> None:
    """Follows the deletions, and the ends of models' jobs, that came while the files were being linked."""
    ours, theirs = tables_of(rows), tables_of(live)
    for name in (name for name in ("experiments", *FOLDERS) if name in ours):
        for key in set(rows.scalars(select(ours[name].c.id))) - set(live.scalars(select(theirs[name].c.id))):
            rows.execute(delete(ours[name]).filter_by(id=key))
            shutil.rmtree(files / name / key, ignore_errors=True)
    if (table := ours.get("model_jobs")) is not None:
        unfinished = select(table).where(table.c.model_id.is_not(None), table.c.status.in_(jobs.UNFINISHED))
        for job in rows.execute(unfinished).all():
            if not order_file(files / "models" / job.model_id, job.id).exists():
                ended = live.execute(select(theirs["model_jobs"]).filter_by(id=job.id)).one()
                rows.execute(update(table).filter_by(id=job.id).values(ended._asdict()))
