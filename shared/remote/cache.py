"""This machine's copies of the store's folders. Nobody changes them, so a file that differs is damaged or outdated.

runs/ID/, models/ID/, datasets/ID/, server/HASH/      the copies, which may lack files that nobody has asked for
.notes/HASH.json                                      one for each copy; it was last used when this was touched
"""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError
from sqlalchemy import select

from retentia.shared.data.reading import cache_of, forget
from retentia.shared.db.tables import FolderRow
from retentia.shared.paths import DataPaths
from retentia.shared.remote.blobs import Unreadable, digest_of
from retentia.shared.remote.listing import Entry, Listing, differences, remove_entry, scan
from retentia.shared.remote.store import Store, counting
from retentia.shared.results.events import Report
from retentia.shared.storage.files import CACHE_NOTES, flocked, link_or_copy, locked

EVICTED_AFTER_SECONDS, STRIPPED_AFTER_SECONDS = 120, 2
"""How long a copy must have lain unused. A request of the API holds no lock on what it reads."""


class Selection(NamedTuple):
    """The files whose paths start with `only`, and not with `without`."""

    only: str = ""
    without: str | tuple[str, ...] = ()

    def of(self, listing: Listing) -> Listing:
        return {p: entry for p, entry in listing.items() if p.startswith(self.only) and not p.startswith(self.without)}


class _Note(BaseModel):
    key: str
    revision: str | None = None
    """The copy has no file that this revision lacks. None while that is not known."""
    token: str = ""
    """It is new whenever files may have gone."""
    bytes: int = 0


class Cache:
    def __init__(self, store: Store, root: Path, limit: float, places: DataPaths) -> None:
        """The `limit`, in bytes, also counts what is unpacked and decoded from the copies, under `places`."""
        self._store, self.root, self._limit, self._places = store, root, limit, places
        self._complete: dict[tuple[str, Selection], str] = {}

    def read(self, key: str, wanted: Selection, report: Report) -> Path:
        """The copy, with those files as they are now. If a whole folder is as it last was, that takes one query."""
        note = self._note(file := self._note_file(key))
        if note and note.token == self._complete.get((key, wanted)) and note.revision == self._store.revision(key):
            with suppress(FileNotFoundError):
                os.utime(file)
                return self.root / key
        with self.holding(key, wanted, report):
            if not wanted.only and (note := self._note(file)) and note.revision:
                self._complete[key, wanted] = note.token
        return self.root / key

    def distrust(self) -> None:
        """Has each file checked against its hash again when it is next read."""
        self._complete.clear()
        _digest_of_large.cache_clear()

    @contextmanager
    def holding(self, key: str, wanted: Selection, report: Report) -> Iterator[Listing]:
        """Brings those files up to date, and yields their entries. Nothing else changes the copy meanwhile."""
        with self._locked(key, report):
            failed_at = None
            while True:
                revision, listing = self._store.listing(key)
                if (note := self._note(self._note_file(key))) is None or note.revision != revision:
                    self._strip(key, revision, listing)
                files = wanted.of(listing)
                missing = self._missing(key, files, report)
                if missing:  # If this is killed, the note still leads to what it has fetched.
                    self._write_note(_Note(key=key))
                try:
                    self._store.download(key, missing, self.root / key, report)
                    break
                except Unreadable:  # A newer revision may have dropped the blob, or it was damaged on the way.
                    if failed_at == revision:
                        raise
                    failed_at = revision
            if missing:
                self._note_contents(key, revision, sum(stat.st_size for stat in scan(self.root / key).values()))
            with suppress(FileNotFoundError):
                os.utime(self._note_file(key))
            yield files

    def pin(self, key: str, stack: ExitStack) -> None:
        """Keeps the copy from being evicted or stripped until the stack closes or this process ends."""
        with self._locked(key):
            if (note := self._note_file(key)).exists():
                stack.enter_context(flocked(note, is_shared=True))

    def adopt(self, key: str, files: Mapping[str, Path | None]) -> None:
        """Takes in files that were just pushed, so that this machine need not fetch them."""
        with self._locked(key), suppress(OSError):
            self._write_note(_Note(key=key))
            for path, file in files.items():
                if file and not path.endswith("/"):
                    link_or_copy(file, self.root / key / path)

    def take(self, key: str, folder: Path) -> None:
        """Makes a folder that was just pushed this machine's copy of it."""
        with self._locked(key):
            self._strip(key, None, {})
            self._write_note(_Note(key=key))
            (self.root / key).parent.mkdir(exist_ok=True)
            shutil.move(folder, self.root / key)

    def tidy(self) -> None:
        """Removes every file that the store no longer has, with all that was decoded from it."""
        if not (notes := self._notes()):
            return
        with self._store.database.reading() as session:
            revisions = {row.key: row.revision for row in session.execute(select(FolderRow.key, FolderRow.revision))}
        for key in (note.key for note in notes if not note.revision or note.revision != revisions.get(note.key)):
            self._if_unused(key, STRIPPED_AFTER_SECONDS, lambda key: self._strip(key, *self._store.listing(key)))

    def evict(self) -> None:
        """Removes the copies that were used longest ago, until the rest fit the limit or are in use."""
        sizes = {note.key: note.bytes + self._decoded_bytes(note.key) for note in self._notes()}
        excess = sum(sizes.values()) - self._limit
        for key, size in sizes.items():
            if excess > 0 and self._if_unused(key, EVICTED_AFTER_SECONDS, lambda key: self._strip(key, None, {})):
                excess -= size

    def _missing(self, key: str, files: Listing, report: Report) -> Listing:
        if not (folder := self.root / key).exists():
            return files
        missing, count = Listing(), counting("Checking the cache", sum(entry.size for entry in files.values()), report)
        for path, entry in files.items():
            if not _is_whole(folder, path, entry):
                missing[path] = entry
            count(entry.size)
        return missing

    def _strip(self, key: str, revision: str | None, listing: Listing) -> None:
        """Leaves only the files that are as listed."""
        folder = self.root / key
        found = scan(folder)
        differing = differences(found, listing, folder).keys() & found.keys()
        stale = [path for path in differing if path not in listing or not _is_whole(folder, path, listing[path])]
        for source in self._sources(key) if stale or not listing else []:
            forget(source, self._places)
        if not listing:
            shutil.rmtree(folder, ignore_errors=True)
            return self._note_file(key).unlink(missing_ok=True)
        for path in stale:
            remove_entry(folder, path)
        self._note_contents(key, revision, sum(found[path].st_size for path in found.keys() - stale))

    def _if_unused(self, key: str, seconds: float, change: Callable[[str], None]) -> bool:
        file = self._note_file(key)
        with suppress(TimeoutError, BlockingIOError, FileNotFoundError), locked(_lock_of(file), wait=False):
            if abs(time.time() - (used := self._last_used(key))) >= seconds:
                with flocked(file, is_shared=False):
                    change(key)
                if file.exists():
                    os.utime(file, (used, used))
                return True
        return False

    def _sources(self, key: str) -> list[Path]:
        """What a reader may have been given of this copy."""
        return list((self.root / key).glob("*")) if key.startswith(("datasets/", "server/")) else []

    def _decoded_bytes(self, key: str) -> int:
        return sum(stat.st_size for one in self._sources(key) for stat in scan(cache_of(one, self._places)).values())

    def _notes(self) -> list[_Note]:
        """The one that was used longest ago comes first."""
        found = filter(None, map(self._note, self._notes_folder.glob("*.json")))
        # A copy whose note is lost or damaged must still be found by an erasure.
        unnoted = (_Note(key=f"{copy.parent.name}/{copy.name}") for copy in self.root.glob("[!.]*/*/"))
        notes = {note.key: note for note in (*unnoted, *found)}
        return sorted(notes.values(), key=lambda note: self._last_used(note.key))

    def _last_used(self, key: str) -> float:
        with suppress(FileNotFoundError):
            return self._note_file(key).stat().st_mtime
        return 0

    @property
    def _notes_folder(self) -> Path:
        return self.root / CACHE_NOTES

    def _note_file(self, key: str) -> Path:
        return self._notes_folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    @staticmethod
    def _note(file: Path) -> _Note | None:
        with suppress(FileNotFoundError, ValidationError):
            return _Note.model_validate_json(file.read_bytes())
        return None

    def _note_contents(self, key: str, revision: str | None, size: int) -> None:
        self._write_note(_Note(key=key, revision=revision, token=secrets.token_hex(8), bytes=size))

    def _write_note(self, note: _Note) -> None:
        """In place, since a pin is a lock on this very file."""
        self._note_file(note.key).write_text(note.model_dump_json(), encoding="utf-8")

    @contextmanager
    def _locked(self, key: str, report: Report = lambda activity: None) -> Iterator[None]:
        self._notes_folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            while True:
                with suppress(TimeoutError):
                    stack.enter_context(locked(_lock_of(self._note_file(key)), wait=2))
                    break
                report("Waiting for another job to fetch the same files")
            yield


def _lock_of(note: Path) -> Path:
    return note.with_suffix(".lock")


def _is_whole(folder: Path, path: str, entry: Entry) -> bool:
    if path.endswith("/"):
        return (folder / path).is_dir()
    with suppress(OSError):
        stat = os.stat(file := f"{folder}/{path}")  # noqa: PTH116
        if stat.st_size != entry.size or abs(stat.st_mtime_ns - entry.mtime_ns) > 2e9:  # Some disks round the time.
            return False
        stamp = stat.st_ino, stat.st_mtime_ns, entry.digest
        return (_digest_of_large(file, stamp) if entry.size > 1 << 20 else digest_of(file)) == entry.digest
    return False


@lru_cache(1 << 12)
def _digest_of_large(file: str, _stamp: object) -> str:
    """A process hashes such a file once, and again when it has changed. Each job is a new process."""
    return digest_of(file)
