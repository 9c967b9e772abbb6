"""One archive of the database and the home folder, taken while the server works.

The database is read first, at one moment, and the files after it. A run whose files are ahead of its row goes on from
them, as it does after any crash. The archive holds the rows as SQLite, so it restores to either kind of database.
"""

import os
import shutil
import tarfile
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic.migration import MigrationContext
from sqlalchemy import Connection, MetaData, Table, delete, inspect, select, update

from retentia.migrations import upgrade
from retentia.shared.db import jobs
from retentia.shared.db.database import Database
from retentia.shared.db.tables import JobRow
from retentia.shared.errors import InputError
from retentia.shared.models.folder import HEADER_LOCK
from retentia.shared.models.jobs import order_file
from retentia.shared.settings import Settings
from retentia.shared.storage.files import UNFINISHED, locked, replacing
from retentia.shared.storage.runs import checkpoint_files

_ROWS = "retentia.db"
_FOLDERS = ("runs", "datasets", "models")
_PASSING = ("alembic_version", "workers")
_LEFT_OUT = [f"*{UNFINISHED}", ".lock", ".*.lock"]


def back_up(settings: Settings, archive: Path) -> None:
    if isinstance(settings.database, Path) and not settings.database.exists():
        raise InputError("--home", f"{settings.home} has no database.")
    live = Database(settings.database)
    with TemporaryDirectory(prefix=".backup-", dir=settings.home) as scratch:
        _copy_rows(live, copy := Database(Path(scratch) / _ROWS))
        with copy.writers.begin() as rows:
            tables = _by_subject(rows)
            for name in (name for name in _FOLDERS if name in tables):
                for key in rows.scalars(select(tables[name].c.id)).all():
                    _link(name, settings.home / name / key, Path(scratch) / name / key)
            with live.reading() as session:
                _catch_up(session.connection(), rows, Path(scratch))
        copy.engine.dispose()
        with replacing(archive) as file, tarfile.open(fileobj=file, mode="w") as packed:
            os.fchmod(file.fileno(), 0o600)
            for path in sorted(Path(scratch).iterdir()):
                packed.add(path, path.name)
            if (data := settings.home / "data") == settings.places.data_root and data.exists():
                packed.add(data, "data", filter=lambda one: None if one.name.endswith(UNFINISHED) else one)


def restore(settings: Settings, archive: Path) -> None:
    """Into a home and a database that hold nothing yet."""
    target = Database(settings.database)
    with target.engine.connect() as connection:
        has_tables = bool(inspect(connection).get_table_names())
    if has_tables or any(any((settings.home / name).glob("*")) for name in _FOLDERS):
        raise InputError("--home", "the home folder or its database is in use. Restore into a new one.")
    with TemporaryDirectory(prefix=".restore-", dir=settings.home) as scratch:
        try:
            with tarfile.open(archive) as packed:
                packed.getmember(_ROWS)
                packed.extractall(scratch, filter="tar")
        except (tarfile.TarError, KeyError, EOFError, FileNotFoundError, IsADirectoryError) as error:
            raise InputError("archive", f"{archive} is no whole backup ({str(error).splitlines()[0]}).") from None
        _copy_rows(copy := Database(Path(scratch) / _ROWS), target)
        copy.engine.dispose()
        for name in (*_FOLDERS, "data"):
            for path in Path(scratch, name).glob("*"):
                (settings.home / name).mkdir(exist_ok=True)
                path.rename(settings.home / name / path.name)
    upgrade(target)
    with target.writing() as session:  # A job's files may bear the fencing token of a later claim.
        session.execute(update(JobRow).values(token=JobRow.token + 1000, lease_until=0))
    target.engine.dispose()


def _copy_rows(source: Database, target: Database) -> None:
    """At the source's own revision, so that a newer Retentia can back up before it migrates."""
    with source.reading() as session:
        if not (revision := MigrationContext.configure(reading := session.connection()).get_current_revision()):
            raise InputError("--home", "the database is empty.")
        upgrade(target, revision)
        theirs = _tables_of(reading).tables
        with target.writers.begin() as writing:
            for table in (table for table in _tables_of(writing).sorted_tables if table.name not in _PASSING):
                for rows in reading.execute(select(theirs[table.name]).execution_options(yield_per=2000)).partitions():
                    writing.execute(table.insert(), [row._asdict() for row in rows])


def _tables_of(connection: Connection) -> MetaData:
    (found := MetaData()).reflect(connection)
    return found


def _by_subject(connection: Connection) -> dict[str, Table]:
    """The tables by name. Since revision 0007, runs and models' jobs are among the jobs."""
    tables = dict(_tables_of(connection).tables)
    return tables | dict.fromkeys(["runs", "model_jobs"], tables["jobs"]) if "jobs" in tables else tables


def _link(kind: str, folder: Path, copy: Path) -> None:
    """Files are only ever replaced, so hard links keep them as they are, at no cost."""
    left_out = {"runs": _LEFT_OUT, "models": [*_LEFT_OUT, "scratch"]}.get(kind, [])
    while folder.is_dir():
        try:
            with locked(folder / HEADER_LOCK) if kind == "models" else nullcontext():
                before = checkpoint_files(folder)
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(folder, copy, copy_function=os.link, ignore=shutil.ignore_patterns(*left_out))
            if before == checkpoint_files(folder):  # Then none of the tensors that they name was removed meanwhile.
                return
        except shutil.Error as errors:
            if not all("No such file" in why for _, _, why in errors.args[0]):
                raise
        except FileNotFoundError:
            pass


def _catch_up(live: Connection, rows: Connection, files: Path) -> None:
    """With what has been deleted, and the models' jobs that have ended, while the files were linked."""
    ours, theirs = _by_subject(rows), _by_subject(live)
    for name in (name for name in ("experiments", *_FOLDERS) if name in ours):
        for key in set(rows.scalars(select(ours[name].c.id))) - set(live.scalars(select(theirs[name].c.id))):
            rows.execute(delete(ours[name]).filter_by(id=key))
            shutil.rmtree(files / name / key, ignore_errors=True)
    if (table := ours.get("model_jobs")) is not None:
        unfinished = select(table).where(table.c.model_id.is_not(None), table.c.status.in_(jobs.UNFINISHED))
        for job in rows.execute(unfinished).all():
            if not order_file(files / "models" / job.model_id, job.id).exists():
                ended = live.execute(select(theirs["model_jobs"]).filter_by(id=job.id)).one()
                rows.execute(update(table).filter_by(id=job.id).values(ended._asdict()))
