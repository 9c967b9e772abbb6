"""Checking a backup, and restoring it: whole, or not at all.

All is unpacked, checked and migrated in a staging folder. Only then are the files moved into the home, inside the one
transaction that fills the database.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import inspect, select, text, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from retentia.backend.backups.archive import DATA, FOLDERS, ROWS, Contents, Damaged, unpack
from retentia.backend.backups.rows import copy_rows, revision_of
from retentia.migrations import upgrade
from retentia.shared.data.uploads import measure
from retentia.shared.db.database import Database
from retentia.shared.db.tables import DatasetRow, JobRow, ModelRow, RunRow
from retentia.shared.errors import InputError
from retentia.shared.settings import Settings
from retentia.shared.storage.checkpoints import CheckpointFiles
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import checkpoint_files
from retentia.shared.storage.staging import staging, sweep_home


def check(archive: Path) -> Contents:
    """Makes every check that a restore would, and needs no home."""
    with TemporaryDirectory(prefix="retentia-") as scratch:
        return _unpack_checked(archive, Path(scratch), only_check=True)


def restore(settings: Settings, archive: Path) -> Contents:
    """Restores into a home and a database that hold nothing yet. If it raises, both are as they were."""
    home = settings.home
    if _settle(settings) or any(any((home / name).glob("*")) for name in FOLDERS):
        raise InputError("--home", "the home folder or its database is in use. Restore into a new one.")
    with ExitStack() as undo:
        for missing in reversed([folder for folder in (home, *home.parents) if not folder.exists()]):
            missing.mkdir(0o700 if missing == home else 0o777)
            undo.callback(_remove_if_empty, missing)
        sweep_home(home)
        with staging(home) as scratch:
            contents = _unpack_checked(archive, scratch)
            if (mode := home.stat().st_mode) & 0o007:  # One that is closed to others may be a group's on purpose.
                with suppress(PermissionError):  # It is another user's, and doctor names it.
                    home.chmod(0o700)
                    undo.callback(home.chmod, mode)
            _move_in(scratch, settings)
        undo.pop_all()
    return contents


def _unpack_checked(archive: Path, folder: Path, only_check: bool = False) -> Contents:
    """Leaves the database migrated, and its jobs ready to be claimed anew."""
    try:
        contents = unpack(archive, folder, only_check)
        database = Database(folder / ROWS)
        try:
            with database.engine.connect() as connection:
                if connection.scalar(text("PRAGMA integrity_check")) != "ok" or not revision_of(connection):
                    raise Damaged(f"its {ROWS} is damaged")
            upgrade(database)
            with database.writing() as session:
                # A job's files may bear the fencing token of a later claim than its row knows of.
                session.execute(update(JobRow).values(token=JobRow.token + 1000, lease_until=0))
                if not contents.has_manifest and (fault := next(_faults(folder, contents, session), None)):
                    raise Damaged(fault)
        except (SQLAlchemyError, ValueError, TypeError, KeyError) as error:
            raise Damaged(f"its {ROWS} is damaged ({str(error).splitlines()[0]})") from None
        finally:
            database.engine.dispose()
    except Damaged as error:
        raise InputError("archive", f"{archive} is no whole backup: {error}.") from None
    return contents


def _faults(folder: Path, contents: Contents, session: Session) -> Iterator[str]:
    """What can be found in a backup with no manifest, from its rows and from the hashes that files carry."""
    expected = [f"runs/{key}" for key in session.scalars(select(RunRow.id).filter_by(status="completed"))]
    expected += [f"models/{key}/model.json" for key in session.scalars(select(ModelRow.id))]
    expected += [f"datasets/{key}" for key in session.scalars(select(DatasetRow.id))]
    yield from (f"{name} is missing" for name in expected if name not in contents.entries)
    for row in session.scalars(select(DatasetRow).filter_by(path=None, files=1)):
        if (upload := folder / "datasets" / row.id / row.name).is_file():
            yield from [f"datasets/{row.id} is damaged"] * (measure(upload).content_hash != row.content_hash)
    for name, digest in contents.hashes.items():
        path = folder / name
        is_misnamed = path.match("models/*/parts/*") and not digest.startswith(path.name.partition(".")[0])
        is_ours = name.startswith(("runs/", "models/")) and path.name in ("result.json", "samples.json", "model.json")
        if (is_misnamed and name.startswith("models/")) or (is_ours and not _is_json(path)):
            yield f"{name} is damaged"
    for run in (folder / "runs").glob("*"):
        for checkpoint in checkpoint_files(run):
            if CheckpointFiles(run).read(checkpoint) is None:
                yield f"{checkpoint.relative_to(folder)}, or a tensor that it names, is damaged"


def _is_json(path: Path) -> bool:
    with suppress(ValueError):
        json.loads(path.read_bytes())
        return True
    return False


def _move_in(scratch: Path, settings: Settings) -> None:
    """The journal lists what is to be moved, so that even a restore that was killed can be taken back."""
    home, moves = settings.home, []
    for name in (name for name in (*FOLDERS, DATA) if (scratch / name).exists()):
        moves += [f"{name}/{path.name}" for path in (scratch / name).iterdir()] if (home / name).is_dir() else [name]
    for name in (name for name in moves if (home / name).exists() or (home / name).is_symlink()):
        raise InputError("--home", f"{home / name} is in the way of the backup's own. Move it, or name a new home.")
    is_new = isinstance(settings.database, Path) and not settings.database.exists()
    source, target = Database(scratch / ROWS), Database(settings.database)
    written = [*moves, ROWS, f"{ROWS}-wal", f"{ROWS}-shm"] if is_new else moves
    write_whole(settings.restore_journal, json.dumps(written).encode())
    try:
        with source.engine.connect() as reading, target.writers.begin() as writing:
            copy_rows(reading, writing)
            for name in moves:
                shutil.move(scratch / name, home / name)
    finally:
        source.engine.dispose()
        target.engine.dispose()
        _settle(settings)


def _settle(settings: Settings) -> bool:
    """Ends the last restore: its files stay if it committed, and go if not. Returns whether the database has tables."""
    if has_tables := not isinstance(settings.database, Path) or settings.database.exists():
        with (database := Database(settings.database)).engine.connect() as connection:
            has_tables = bool(inspect(connection).get_table_names())
        database.engine.dispose()
    if settings.restore_journal.exists() and not has_tables:
        for path in (settings.home / name for name in json.loads(settings.restore_journal.read_bytes())):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
    settings.restore_journal.unlink(missing_ok=True)
    return has_tables


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
