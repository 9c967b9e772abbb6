"""The one way to a server's runs, datasets and models. Each is a folder, by a key such as runs/ID."""

import shutil
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from retentia.shared.data.reading import forget
from retentia.shared.data.uploads import stored_path
from retentia.shared.db import folders
from retentia.shared.db.database import Database
from retentia.shared.db.tables import StoreRow
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths, library_caches
from retentia.shared.remote import server_files
from retentia.shared.remote.bucket import StoreError
from retentia.shared.remote.cache import Cache, Selection
from retentia.shared.remote.listing import differences, scan
from retentia.shared.remote.store import Guard, Outdated, Push, Store
from retentia.shared.remote.working_copy import WorkingCopy, is_transient
from retentia.shared.results.events import Report
from retentia.shared.settings import Settings
from retentia.shared.storage.files import delete_path, link_or_copy, locked, write_whole
from retentia.shared.storage.staging import staging, sweep

T = TypeVar("T")


def _unguarded(session: Session) -> None:
    pass


class Storage:
    """Folders that lie in the home, where every process reads and changes them in place."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database, self.places = settings, database, settings.places

    def read(self, key: str, only: str = "", without: str | tuple[str, ...] = ()) -> Path:
        """The folder, not to be changed. It has at least the files whose paths start with `only` and not `without`."""
        return self.settings.home / key

    def sizes(self, key: str, under: str = "") -> dict[str, int]:
        """The size of each file in the folder, or in the one `under` it, by its path from there."""
        found = scan(self.settings.home / key / under)
        return {path: stat.st_size for path, stat in found.items() if not path.endswith("/")}

    @contextmanager
    def changing(self, key: str, without: str | tuple[str, ...] = (), guard: Guard = _unguarded) -> Iterator[Path]:
        """Yields the folder, which may be new, to be changed. In a store, that counts if the block ends well."""
        yield self.settings.home / key

    def workspace(self) -> AbstractContextManager[Path]:
        """Where one attempt at a job has its folder, under the folder's key."""
        return nullcontext(self.settings.home)

    def write(self, key: str, path: str, content: bytes) -> None:
        write_whole(self.settings.home / key / path, content)

    def discard(self, key: str, paths: Collection[str]) -> None:
        """Removes these files, or folders, from the folder."""
        for path in paths:
            delete_path(self.settings.home / key / path)

    def add(self, key: str, folder: Path) -> None:
        """Makes that folder the key's, in place of any that it had. It is gone from where it was."""
        delete_path(target := self.settings.home / key)
        target.parent.mkdir(exist_ok=True)
        shutil.move(folder, target)

    def remove(self, key: str) -> None:
        """Removes the folder, and all that was decoded from a dataset."""
        if key.startswith("datasets/") and (path := stored_path(key.partition("/")[2], self.places)):
            forget(path, self.places)
        if not (folder := self.settings.home / key).is_symlink():
            # Its own files go first, so that what a crash leaves of a model is not taken in again.
            self.discard(key, list(scan(folder, leaves_out=lambda path: (folder / path).is_dir())))
        delete_path(folder)

    def withdraw(self, paths: Collection[str]) -> None:
        """Removes every copy that was made, for other machines, of these paths of the data root."""

    def purge(self, keys: Collection[str]) -> None:
        """Returns once nothing is left of what these folders had earlier, or of what was removed."""

    def check(self, session: Session) -> None:
        """Raises unless the database's files are where these settings say."""
        row = session.scalar(select(StoreRow))
        if row and row.moving_to:
            raise InputError("--home", f"a move was stopped. Finish it with: retentia move --to {row.moving_to}")
        if row and not self.settings.storage_url:
            raise InputError("RETENTIA_STORAGE_URL", f"this database's files are in {row.url}. Set that.")
        if self.settings.storage_url and not row:
            raise InputError(
                "RETENTIA_STORAGE_URL",
                "this database's files are in a home folder. On the server, run: retentia move --to store",
            )


class RemoteStorage(Storage):
    """Folders that lie in an object store. The home has only copies of them, and may be lost at any time."""

    def __init__(self, settings: Settings, database: Database, report: Report | None = None) -> None:
        """With `report`, it serves one job. That waits out any failure of the store, and keeps what it has read."""
        super().__init__(settings, database)
        assert settings.storage_url
        root, self.scratch = settings.home / "cache" / "store", settings.home / "cache" / "work"
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.store = Store(settings.storage_url, database, self.scratch)
        self.cache = Cache(self.store, root, settings.cache_gb * 1e9, settings.places)
        self._job_report, self.report = report, report or (lambda activity: None)
        self._fetched, self._pinned, self.pins = dict[Path, Path](), set[str](), ExitStack()
        # A job reads the data root itself only on a machine that was given one.
        self._asks = bool(report) and not settings.data_root
        own = replace(settings.places, datasets=root / "datasets")
        self.places = _Fetching(**vars(replace(own, data_root=root / "data") if self._asks else own), storage=self)

    def read(self, key: str, only: str = "", without: str | tuple[str, ...] = ()) -> Path:
        path = self.patiently(lambda: self.cache.read(key, Selection(only, without), self.report))
        if self._job_report and key not in self._pinned:
            self._pinned.add(key)
            self.cache.pin(key, self.pins)
        return path

    def sizes(self, key: str, under: str = "") -> dict[str, int]:
        files = Selection(prefix := under and f"{under}/").of(self.patiently(lambda: self.store.listing(key))[1])
        return {path.removeprefix(prefix): entry.size for path, entry in files.items() if not path.endswith("/")}

    @contextmanager
    def changing(self, key: str, without: str | tuple[str, ...] = (), guard: Guard = _unguarded) -> Iterator[Path]:
        turn = self.scratch / f".{zlib.crc32(key.encode()):08x}.lock"  # Spares this machine's writers a conflict.
        with (
            locked(turn),
            staging(self.scratch) as folder,
            closing(self.working_copy(key, folder / key, without, guard)) as copy,
        ):
            self.patiently(lambda: copy.pull(self.report))
            yield copy.path
            self.patiently(lambda: copy.push(self.report))

    def workspace(self) -> AbstractContextManager[Path]:
        return staging(self.scratch)

    def working_copy(self, key: str, path: Path, without: str | tuple[str, ...], guard: Guard) -> WorkingCopy:
        return WorkingCopy(self.store, self.cache, key, path, Selection("", without), guard)

    def write(self, key: str, path: str, content: bytes) -> None:
        self.write_all(key, {path: content}, _unguarded)

    def write_all(self, key: str, contents: Mapping[str, bytes], guard: Guard) -> None:
        with staging(self.scratch) as folder:
            files = {path: folder / str(place) for place, path in enumerate(contents)}
            for path, file in files.items():
                file.write_bytes(contents[path])
            Push(self.store, key, files, guard=guard).run()

    def rewrite(self, key: str, path: str, change: Callable[[bytes], bytes], guard: Guard) -> None:
        """Replaces a file by what `change` makes of it, and starts over if another has changed it meanwhile."""
        with staging(self.scratch) as folder:
            while True:
                with self.cache.holding(key, Selection(path), self.report) as base:
                    earlier = (self.cache.root / key / path).read_bytes() if path in base else b""
                (folder / "content").write_bytes(change(earlier))
                with suppress(Outdated):
                    Push(self.store, key, {path: folder / "content"}, base, guard).run()
                    return

    def discard(self, key: str, paths: Collection[str]) -> None:
        inside = tuple(f"{path}/" for path in paths)
        if going := [path for path in self.store.listing(key)[1] if path in paths or path.startswith(inside)]:
            Push(self.store, key, dict.fromkeys(going)).run()

    def add(self, key: str, folder: Path) -> None:
        self.upload(key, folder)
        self.cache.take(key, folder)

    def upload(self, key: str, folder: Path, report: Report = lambda activity: None) -> None:
        """Makes the key's files those of the folder, which stays. Those that are stored already cost nothing."""
        found = scan(folder, lambda path: is_transient(key, path), follows_links=True)
        if changes := differences(found, self.store.listing(key)[1], folder):
            Push(self.store, key, changes).run(report)

    def remove(self, key: str) -> None:
        """Each machine's cache follows by itself, and the API deletes the objects."""
        self.patiently(lambda: self.store.remove(key))

    def withdraw(self, paths: Collection[str]) -> None:
        self.patiently(lambda: server_files.withdraw(self.store, [str(Path(server_files.DATA, p)) for p in paths]))

    def purge(self, keys: Collection[str]) -> None:
        def attempt() -> None:
            with self.database.writing() as session:
                for key in sorted(keys):
                    folders.abandon_pushes(session, key)
            self.store.collect()

        self.patiently(attempt)
        self.database.scrub()  # Earlier listings have the files' names.

    def tidy(self) -> None:
        """Removes from this machine what has been deleted or erased, and what killed processes have left."""
        sweep(self.scratch)
        self.cache.tidy()
        server_files.forget_withdrawn(self.store, self.settings.places)

    def patiently(self, attempt: Callable[[], T], report: Report | None = None) -> T:
        """For a job, tries until the store and the database answer, and says why it waits."""
        while True:
            try:
                return attempt()
            except (StoreError, OperationalError) as error:
                if not self._job_report:
                    raise
                cause = error if isinstance(error, StoreError) else "The database does not answer."
                (report or self.report)(f"Waiting, with nothing lost. {cause}")
                time.sleep(2)

    def fetch(self, path: Path) -> Path:
        """As `DataPaths.fetch`. A job finds each path as it first did."""
        if path in self._fetched:
            return self._fetched[path]
        found = path
        if path.parent in (self.places.datasets, self.places.runs):
            found = self.read(f"{path.parent.name}/{path.name}")
        elif self._asks and path.is_relative_to(self.places.data_root):
            found = self._from_server(str(server_files.DATA / path.relative_to(self.places.data_root))) or path
        if self._job_report:
            self._fetched[path] = found
        return found

    def borrow(self, library: str, name: str) -> bool:
        """As `DataPaths.borrow`."""
        if not self._job_report or not (found := self._from_server(f"{library}/{name}")):
            return False
        target = library_caches()[library]
        for path in sorted(scan(found.parent), key=lambda path: "/refs/" in path):  # A ref must lead to a whole one.
            if not path.endswith("/") and not (target / path).exists():
                link_or_copy(found.parent / path, target / path)
        return True

    def _from_server(self, source: str) -> Path | None:
        while name := self.patiently(lambda: server_files.ask(self.store, source, self.report)):
            if (path := self.read(server_files.key_of(source)) / name).exists():  # Unless it was withdrawn meanwhile.
                return path
        return None


@dataclass(frozen=True)
class _Fetching(DataPaths):
    storage: RemoteStorage = field(kw_only=True, compare=False, repr=False)

    def fetch(self, path: Path) -> Path:
        return self.storage.fetch(path)

    def borrow(self, library: str, name: str) -> bool:
        return self.storage.borrow(library, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """A reader's process gets only the paths, since its parent has fetched what it is to read."""
        return DataPaths, tuple(getattr(self, one.name) for one in fields(DataPaths))


def open_storage(settings: Settings, database: Database) -> Storage:
    return (RemoteStorage if settings.storage_url else Storage)(settings, database)
