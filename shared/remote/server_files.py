"""What only the server has: its data root, and the weights in its libraries' caches.

A job asks in SQL for a path. One of the API's processes then brings the store's copy of it up to date, which for files
that have not changed takes only a look at their sizes and times.
"""

import hashlib
import json
import os
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from sqlalchemy import select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from retentia.shared.data.reading import forget
from retentia.shared.data.tree import is_clutter, shown
from retentia.shared.db import folders
from retentia.shared.db.database import Now
from retentia.shared.db.tables import FolderRow, ServerFileRow
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.paths import DataPaths, followed, library_caches
from retentia.shared.pretrained.files import BESIDE_WEIGHTS
from retentia.shared.remote.bucket import StoreError
from retentia.shared.remote.listing import differences, scan
from retentia.shared.remote.store import Push, Store
from retentia.shared.results.events import Report
from retentia.shared.storage.files import write_whole

DATA = "data"
"""A source is written ROOT/PATH, where ROOT is this or one of `library_caches`."""
_SILENT_SECONDS = 30  # After so long, another of the API's processes takes over the sending.


def key_of(source: str) -> str:
    return f"server/{hashlib.sha256(os.fsencode(source)).hexdigest()[:32]}"


def ask(store: Store, source: str, report: Report) -> str | None:
    """Waits until the store has the source as it is now. Returns its name in its folder; None if there is none."""
    with store.database.writing() as session:
        row = _locked_row(session, source)
        row.asked = asked = row.asked + 1
    started = time.monotonic()
    while True:
        with store.database.reading() as session:
            row = session.get_one(ServerFileRow, row.key)
        if row.answered >= asked:
            break
        if time.monotonic() - started > 2:
            report(f"Waiting for the server to send {shown(source.partition('/')[2])}. {row.activity or ''}".strip())
        time.sleep(0.05 if time.monotonic() - started < 2 else 1)
    if row.problem:
        raise InputError("data.source" if source.startswith(DATA) else "model.backbone", row.problem)
    return row.name and _unquoted(row.name)


def take_request(store: Store) -> ServerFileRow | None:
    """One that a job waits for, and that no other process is sending."""
    waiting = select(ServerFileRow).where(
        ServerFileRow.asked > ServerFileRow.answered, ServerFileRow.sending_until < Now()
    )
    with store.database.reading() as session:  # SQLite has one writer, so look first.
        if session.scalar(waiting.limit(1)) is None:
            return None
    with store.database.writing() as session:
        if row := session.scalar(waiting.limit(1).with_for_update(skip_locked=True)):
            session.execute(update(ServerFileRow).filter_by(key=row.key).values(sending_until=Now() + _SILENT_SECONDS))
        return row


def send(store: Store, request: ServerFileRow, places: DataPaths) -> None:
    """Answers the request. While the store fails, it goes on trying, and the job shows why."""

    def note(**values: object) -> None:
        with store.database.writing() as session:
            session.execute(update(ServerFileRow).filter_by(key=request.key).values(**values))

    def keep_request() -> None:
        while not has_ended.wait(_SILENT_SECONDS / 3):
            with suppress(SQLAlchemyError):
                note(sending_until=Now() + _SILENT_SECONDS)

    source, has_ended, name, problem = _unquoted(request.source), threading.Event(), None, None
    (keeper := threading.Thread(target=keep_request, daemon=True)).start()
    try:
        name = _copy(store, source, places, lambda activity: note(activity=activity))
    except OSError as error:
        problem = f"the server cannot read {shown(Path(error.filename or source).name):.200}: {error.strerror}."
    except RetentiaError as error:
        problem = error.problems[0].message if isinstance(error, InputError) else str(error)
    finally:
        has_ended.set()
        keeper.join()
    if not name:
        store.remove(request.key)
    note(answered=request.asked, name=name and _quoted(name), problem=problem, activity=None, sending_until=0)


def withdraw(store: Store, sources: Collection[str]) -> None:
    """Removes the copies that overlap these sources, and has each machine forget what it has decoded of them."""
    with store.database.writing() as session:
        for source in sorted(sources):
            _locked_row(session, source).withdrawn_at = session.scalar(select(Now()))
        known = session.execute(select(ServerFileRow.key, ServerFileRow.source)).all()
    paths = [PurePosixPath(source) for source in sources]
    for key, copied in ((key, PurePosixPath(_unquoted(source))) for key, source in known):
        if any(path.is_relative_to(copied) or copied.is_relative_to(path) for path in paths):
            store.remove(key)


def forget_withdrawn(store: Store, places: DataPaths) -> None:
    """For a machine that reads the data root itself."""
    with store.database.reading() as session:
        withdrawn = select(ServerFileRow.source, ServerFileRow.withdrawn_at).where(ServerFileRow.withdrawn_at > 0)
        now, seen = {row.source: row.withdrawn_at for row in session.execute(withdrawn)}, {}
    with suppress(FileNotFoundError, ValueError):
        seen = json.loads((places.cache / "withdrawn.json").read_bytes())
    if new := [source for source, at in now.items() if seen.get(key_of(source)) != at]:
        for source in new:
            forget(places.data_root / _unquoted(source).partition("/")[2], places)
        write_whole(places.cache / "withdrawn.json", json.dumps({key_of(s): at for s, at in now.items()}).encode())


def drop_deleted(store: Store, places: DataPaths) -> None:
    """Removes from the store the files that have been deleted on the server."""
    with store.database.reading() as session:
        copied = select(ServerFileRow.key, ServerFileRow.source).join(FolderRow, FolderRow.key == ServerFileRow.key)
        rows = session.execute(copied.where(ServerFileRow.asked == ServerFileRow.answered)).all()
    for key, source in rows:
        changes: dict[str, Path | None] = dict.fromkeys(listing := store.listing(key)[1])
        with suppress(InputError, OSError):
            if path := _located(_unquoted(source), places):
                changes = _changes(store, key, path, places)
        if gone := [path for path, file in changes.items() if not file]:
            store.remove(key) if len(gone) == len(listing) else Push(store, key, dict.fromkeys(gone), listing).run()


def _copy(store: Store, source: str, places: DataPaths, report: Report) -> str | None:
    if not (path := _located(source, places)):
        return None
    push = Push(store, key := key_of(source), changes := _changes(store, key, path, places))
    while changes:
        try:
            push.run(report)
            _located(source, places)  # A file can be replaced by a link at any time.
            break
        except StoreError as error:
            report(str(error))
            time.sleep(2)
    return path.name


def _located(source: str, places: DataPaths) -> Path | None:
    root, _, relative = source.partition("/")
    if root == DATA:
        path = places.data_root / places.confine(relative, "data.source")
    elif root in library_caches() and relative == Path(relative).name != "..":
        path = library_caches()[root] / relative
    else:
        return None
    return (followed(path) if root == DATA else path) if path.is_file() or path.is_dir() else None


def _changes(store: Store, key: str, path: Path, places: DataPaths) -> dict[str, Path | None]:
    """What differs from the store's copy. Hidden files stay here, as no reader takes them."""

    def leaves_out(inner: str) -> bool:
        top, _, rest = inner.partition("/")
        is_linked_to = top.startswith("models--") and rest == "blobs"  # In the hub's cache, by its snapshots.
        return top != path.name or is_linked_to or is_clutter(rest.rpartition("/")[2])

    found = scan(path.parent, leaves_out, follows_links=True)
    for name in BESIDE_WEIGHTS if path.suffix.lower() == ".safetensors" else ():
        if (file := path.parent / name).is_file() and file.resolve().is_relative_to(places.data_root.resolve()):
            found[name] = file.stat()
    return differences(found, store.listing(key)[1], path.parent)


def _locked_row(session: Session, source: str) -> ServerFileRow:
    folders.lock(session, key := key_of(source))
    if (row := session.get(ServerFileRow, key, with_for_update=True)) is None:
        session.add(row := ServerFileRow(key=key, source=_quoted(source), asked=0))
    return row


def _quoted(name: str) -> str:
    """A file's name need not be valid text, and SQL's must."""
    return quote(os.fsencode(name))


def _unquoted(name: str) -> str:
    return unquote(name, errors="surrogateescape")
