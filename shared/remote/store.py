"""Folders in the store. SQL has each one's listing, so one transaction checks a lease and replaces it.

A blob belongs to one folder and one push, and its name is never used again. So it is garbage for good once neither the
listing nor an open push has it, and collecting needs no lock.
"""

import hashlib
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from retentia.shared.db import folders
from retentia.shared.db.database import Database, Now
from retentia.shared.db.tables import FolderRow, PushRow, StoreRow
from retentia.shared.errors import Conflict
from retentia.shared.remote import blobs
from retentia.shared.remote.bucket import Bucket, StoreError
from retentia.shared.remote.listing import Listing, decode, differences, digests, encode, remove_entry, scan
from retentia.shared.results.events import Report
from retentia.shared.storage.staging import staging

MARK = "retentia-store"
"""The object that has the id of the database whose store this is."""
Guard = Callable[[Session], object]
"""Runs in the transaction that replaces a listing, and raises to prevent that."""

_OPEN_SECONDS = 3600  # How long a push that has gone silent keeps its blobs.
_PACKED_FROM = 16  # Fewer files get a blob each.


class Outdated(Conflict):
    """Someone else has changed a file since this change to it began."""


class Store:
    def __init__(self, url: str, database: Database, scratch: Path) -> None:
        self.url, self.database, self.scratch = url, database, scratch
        self._listing = lru_cache(32)(self._read_listing)

    @cached_property
    def bucket(self) -> Bucket:
        """Raises unless it is this database's, since a listing must never name a blob that lies elsewhere."""
        with self.database.reading() as session:
            own = session.scalar(select(StoreRow.id))
        if not own or (bucket := Bucket(self.url)).get(MARK) != own.encode():
            raise StoreError(f"{self.url} is not this database's store. Mend RETENTIA_STORAGE_URL or AWS_ENDPOINT_URL.")
        return bucket

    def check(self) -> None:
        """Raises `StoreError` unless the store answers, and is this database's."""
        _ = self.bucket

    def revision(self, key: str) -> str | None:
        """What changes with the folder's listing. None if there is no such folder."""
        with self.database.reading() as session:
            return session.scalar(select(FolderRow.revision).filter_by(key=key))

    def listing(self, key: str) -> tuple[str | None, Listing]:
        """The folder's revision and its files. Callers share the latter, and leave it as it is."""
        return self._listing(key, revision) if (revision := self.revision(key)) else (None, {})

    def download(self, key: str, files: Listing, target: Path, report: Report) -> None:
        if files:
            progress = counting("Fetching from the store", sum(entry.size for entry in files.values()), report)
            blobs.download(self.bucket, _prefix(key), files, target, progress)

    def download_all(self, key: str, target: Path, report: Report) -> None:
        """Fills a new folder with one revision's files, though a job may be pushing newer ones."""
        target.mkdir(parents=True)
        while True:
            revision, listing = self.listing(key)
            for path in differences(scan(target), listing, target).keys() & scan(target).keys():
                remove_entry(target, path)
            try:
                return self.download(
                    key, {p: e for p, e in listing.items() if not (target / p).exists()}, target, report
                )
            except blobs.Unreadable:
                if self.revision(key) == revision:
                    raise

    def remove(self, key: str) -> None:
        with self.database.writing() as session:
            session.execute(delete(FolderRow).filter_by(key=key))
            folders.abandon_pushes(session, key)

    def collect(self, key: str | None = None) -> None:
        """Deletes the garbage of every push that is due, or of this folder's."""
        is_due = (PushRow.due_at <= Now(), *([PushRow.folder == key] if key else []))
        with self.database.reading() as session:
            keys = session.scalars(select(PushRow.folder).where(*is_due).distinct()).all()
        for folder in keys:
            with self.database.writing() as session:
                closing = update(PushRow).where(*is_due, PushRow.folder == folder).values(is_open=False)
                done = session.scalars(closing.returning(PushRow.id)).all()
            # Objects first: each has had its push's row since before it was written.
            names = self.bucket.names(_prefix(folder))
            with self.database.reading() as session:
                content = session.scalar(select(FolderRow.listing).filter_by(key=folder))
                open_pushes = set(session.scalars(select(PushRow.id).filter_by(folder=folder, is_open=True)))
            needed = open_pushes | {entry.blob for entry in (decode(content) if content else {}).values()}
            ours = filter(None, (re.fullmatch(r".*/(([0-9a-f]{16})-\d+)\.\d+", name) for name in names))
            self.bucket.delete([name[0] for name in ours if needed.isdisjoint(name.groups())])
            with self.database.writing() as session:
                session.execute(delete(PushRow).where(PushRow.id.in_(done)))

    def _read_listing(self, key: str, _revision: str) -> tuple[str | None, Listing]:
        with self.database.reading() as session:
            row = session.execute(select(FolderRow.revision, FolderRow.listing).filter_by(key=key)).first()
        return (row.revision, decode(row.listing)) if row else (None, {})


class Push:
    """One change to a folder, which counts whole or not at all. Others' changes to other files stay."""

    def __init__(
        self,
        store: Store,
        key: str,
        files: Mapping[str, Path | None],
        base: Listing | None = None,
        guard: Guard = lambda session: None,
    ) -> None:
        """`files` has the content of each path, or None to remove it. They must still be as in `base`, if given."""
        self._store, self._key, self._files, self._base, self._guard = store, key, files, base, guard
        self._id: str | None = None
        self._uploaded, self._blobs, self._renewed = Listing(), 0, 0.0

    def run(self, report: Report = lambda activity: None) -> Listing:
        """Returns the entries of its files. After a failure it can be run again, and keeps what it has uploaded."""
        while True:
            revision, old = self._store.listing(self._key)
            new = {path: file for path, file in self._files.items() if file and path not in self._uploaded}
            self._upload(new, old, self._uploaded, report)
            self._check_base(digests(old))
            listing = {path: entry for path, entry in old.items() if path not in self._files}
            try:
                listing |= self._repacked(old, listing, report)
            except blobs.Unreadable:
                if self._store.revision(self._key) == revision:
                    raise
                continue
            if self._commit(revision, old, listing | self._uploaded):
                return self._uploaded

    def _check_base(self, now: dict[str, str]) -> None:
        if self._base is not None:
            before, after = digests(self._base), digests(self._uploaded)
            if any(now.get(path) not in (before.get(path), after.get(path)) for path in self._files):
                self._abandon()
                raise Outdated("Someone else has changed it at the same moment. Try again.")

    def _repacked(self, old: Listing, staying: Listing, report: Report) -> Listing:
        """Writes anew the files that share a blob with one that goes, so that no object has the latter any longer."""
        broken = {old[path].blob for path in self._files if path in old}
        moved = Listing()
        if files := {path: entry for path, entry in staying.items() if entry.blob in broken}:
            with staging(self._store.scratch) as folder:
                self._store.download(self._key, files, folder, report)
                self._upload({path: folder / path for path in files}, {}, moved, report)
        return moved

    def _upload(self, files: Mapping[str, Path], old: Listing, done: Listing, report: Report) -> None:
        if not files:
            return
        sizes = {path: 0 if path.endswith("/") else file.stat().st_size for path, file in sorted(files.items())}
        bucket, count = self._store.bucket, counting("Saving to the store", sum(sizes.values()), report)
        self._stay_open()

        def named() -> Iterator[tuple[str, dict[str, Path]]]:
            for paths in _groups(sizes, old):
                self._blobs += 1
                yield f"{self._id}-{self._blobs}", {path: files[path] for path in paths}

        for finished in blobs.upload(bucket, _prefix(self._key), named(), count):
            done |= finished
            self._stay_open()

    def _stay_open(self) -> None:
        if not self._id:
            with self._store.database.writing() as session:
                session.add(row := PushRow(folder=self._key, is_open=True, due_at=Now() + _OPEN_SECONDS))
            self._id, self._renewed = row.id, time.monotonic()
        elif time.monotonic() - self._renewed > 60:
            with self._store.database.writing() as session:
                session.execute(update(PushRow).filter_by(id=self._id).values(due_at=Now() + _OPEN_SECONDS))
            self._renewed = time.monotonic()

    def _commit(self, revision: str | None, old: Listing, listing: Listing) -> bool:
        """False if the folder has moved on, or if this push was closed and must upload its files again."""
        content, dropped = encode(listing), {e.blob for e in old.values()} - {e.blob for e in listing.values()}
        with self._store.database.writing() as session:
            self._guard(session)
            folders.lock(session, self._key)
            if session.scalar(select(FolderRow.revision).filter_by(key=self._key)) != revision:
                return False
            own = delete(PushRow).filter_by(id=self._id, is_open=True).returning(PushRow.id)
            if not self._id or session.scalar(own):
                session.merge(FolderRow(key=self._key, revision=secrets.token_hex(8), listing=content))
                if dropped or self._blobs > len({e.blob for e in listing.values() if e.blob[:16] == self._id}):
                    folders.collect_soon(session, self._key)
                return True
        self._abandon()
        return False

    def _abandon(self) -> None:
        with self._store.database.writing() as session:
            session.execute(delete(PushRow).filter_by(id=self._id))
            folders.collect_soon(session, self._key)
        self._id, self._uploaded, self._blobs = None, {}, 0


def _groups(sizes: dict[str, int], old: Listing) -> Iterator[list[str]]:
    """The paths for each blob. A file that replaces another may well do so again, and so shares none."""
    small = [path for path, size in sizes.items() if size < blobs.OBJECT_BYTES // 4 and path not in old]
    small = small if len(small) >= _PACKED_FROM else []
    yield from ([path] for path in sorted(sizes.keys() - set(small)))
    group, room = list[str](), blobs.OBJECT_BYTES
    for path in small:
        if sizes[path] > room:
            yield group
            group, room = [], blobs.OBJECT_BYTES
        group.append(path)
        room -= sizes[path]
    yield from [group] * bool(group)


def _prefix(key: str) -> str:
    """The folder of its objects. A model's id can be any folder's name, which a store might take otherwise."""
    kind, _, name = key.partition("/")
    is_plain = re.fullmatch(r"[\w-]{1,64}", name, re.ASCII)
    return key if is_plain else f"{kind}/{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def counting(activity: str, total: int, report: Report) -> blobs.Progress:
    """Reports twice a second, and so not at all on what is over sooner."""
    done, reported = 0, time.monotonic()

    def count(size: int) -> None:
        nonlocal done, reported
        done += size
        if time.monotonic() - reported > 0.5:
            reported = time.monotonic()
            report(f"{activity}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")

    return count
