"""A private copy of one of the store's folders, to change as any folder is changed. Its files are hard links into the
cache, which is safe because files are only ever replaced."""

import os
import re
import threading
from contextlib import ExitStack
from pathlib import Path

from retentia.shared.remote.cache import Cache, Selection
from retentia.shared.remote.listing import Listing, digests, remove_entry, scan
from retentia.shared.remote.store import Guard, Outdated, Push, Store
from retentia.shared.results.events import Report
from retentia.shared.storage.files import UNFINISHED, link_or_copy
from retentia.shared.storage.staging import staging

_TRANSIENT = re.compile(rf"scratch|(.*/)?(\.[^/]*lock|[^/]*{re.escape(UNFINISHED)})")
Stamps = dict[str, tuple[int, ...]]


def is_transient(key: str, path: str) -> bool:
    """Locks, half-written files and a model's scratch. A dataset's names are its user's, and mean nothing of that."""
    return not key.startswith("datasets/") and bool(_TRANSIENT.fullmatch(path))


class WorkingCopy:
    """Its methods may be called from several threads, and again after they have failed."""

    def __init__(self, store: Store, cache: Cache, key: str, path: Path, wanted: Selection, guard: Guard) -> None:
        self._store, self._cache, self.key, self.path, self._wanted = store, cache, key, path, wanted
        self._guard, self._turn = guard, threading.RLock()
        self._base, self._stamps = Listing(), Stamps()  # The files as they were last pulled or pushed.
        self._pending: tuple[Push, dict[str, Path | None], Stamps] | None = None
        self._snapshot = ExitStack()

    def pull(self, report: Report) -> None:
        """Takes what others have changed. Raises `Outdated` if that has been changed here too."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._turn, self._cache.holding(self.key, self._wanted, report) as listing:
            here, before, now = self._scan(), digests(self._base), digests(listing)
            differing = {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}
            if any(here.get(path) != self._stamps.get(path) for path in differing if not path.endswith("/")):
                raise Outdated("Someone else has changed it at the same moment. Try again.")
            for path in sorted(differing, key=now.__contains__):
                if path not in now:
                    remove_entry(self.path, path)
                    del self._base[path], self._stamps[path]
                    continue
                if path.endswith("/"):
                    (self.path / path).mkdir(parents=True, exist_ok=True)
                else:
                    link_or_copy(self._cache.root / self.key / path, self.path / path)
                self._base[path], self._stamps[path] = listing[path], _stamp(path, (self.path / path).stat())

    def push(self, report: Report) -> None:
        """Stores the folder as it is at one moment, which is what a crash at that moment would have left of it."""
        with self._turn:
            if self._pending:  # What failed goes first, with what it has uploaded.
                self._finish(report)
            while (stamps := self._scan()) != self._stamps and not self._prepare(stamps):
                pass
            if self._pending:
                self._finish(report)

    def close(self) -> None:
        self._snapshot.close()

    def _prepare(self, stamps: Stamps) -> bool:
        """Links the changed files aside, where their writer cannot remove them. False if any came or went meanwhile."""
        self._snapshot.close()
        aside = self._snapshot.enter_context(staging(self._store.scratch))
        files: dict[str, Path | None] = dict.fromkeys(self._stamps.keys() - stamps.keys())
        try:
            for path in (path for path, stamp in stamps.items() if stamp != self._stamps.get(path)):
                files[path] = aside / path
                if not path.endswith("/"):
                    link_or_copy(self.path / path, aside / path)
        except FileNotFoundError:
            return False
        if {path: now[:1] for path, now in self._scan().items()} != {path: then[:1] for path, then in stamps.items()}:
            return False
        self._pending = Push(self._store, self.key, files, dict(self._base), self._guard), files, stamps
        return True

    def _finish(self, report: Report) -> None:
        assert self._pending
        push, files, stamps = self._pending
        pushed = push.run(report)
        self._base = {path: entry for path, entry in self._base.items() if path not in files} | pushed
        self._pending, self._stamps = None, stamps
        with self._snapshot:
            self._cache.adopt(self.key, files)

    def _scan(self) -> Stamps:
        found = scan(self.path, lambda path: is_transient(self.key, path))
        return {path: _stamp(path, stat) for path, stat in found.items()}


def _stamp(path: str, stat: os.stat_result) -> tuple[int, ...]:
    return () if path.endswith("/") else (stat.st_ino, stat.st_size, stat.st_mtime_ns)
