"""Work that several processes need and one does: the others wait for it, and take over if that one goes.

It is only ever a saving. Whatever is wrong with its folder, a process does the work itself.
"""

import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from retentia.shared.storage.checkpoints import Arrays, CheckpointFiles
from retentia.shared.storage.files import locked
from retentia.shared.storage.runs import LOCK, checkpoint_files, disk_bytes, position_of

_POLL_SECONDS, _BEAT_SECONDS = 0.05, 1.0
_PATIENCE_SECONDS = 10.0  # A frozen process keeps its lock.
_BEAT = "beat"
_LEAST_BYTES = 10**6  # What a folder counts for, which bounds their number too.


class SharedWork:
    """Its parts have numbers, and are done in their order. Whoever does one goes on to the next, until it `leaves`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, CheckpointFiles(folder)
        self._held: ExitStack | None = None

    def take(self, part: int, on_wait: Callable[[], None]) -> Arrays | None:
        """That part, once it is done; or None, if the caller is to do it. `on_wait` may raise, to give up."""
        beat, heard = b"", time.monotonic()
        with suppress(OSError, NotImplementedError):  # The latter is for a file system with no locks.
            while (found := self._read(part)) is None and time.monotonic() - heard < _PATIENCE_SECONDS:
                if self.lead():
                    if (found := self._read(part)) is not None:  # It was finished just now.
                        self.leave()
                    break
                on_wait()
                time.sleep(_POLL_SECONDS)
                with suppress(FileNotFoundError):
                    if (latest := (self._folder / _BEAT).read_bytes()) != beat:
                        beat, heard = latest, time.monotonic()
            if found:
                os.utime(self._folder)
            return found
        return None

    def lead(self) -> bool:
        """Has the others wait for this process, unless they wait for another."""
        if not self._held:
            with suppress(TimeoutError), ExitStack() as held:
                self._folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(locked(self._folder / LOCK, wait=False))
                held.callback((has_left := threading.Event()).set)
                threading.Thread(target=self._beat, args=(has_left,), daemon=True).start()
                self._held = held.pop_all()
        return bool(self._held)

    def give(self, part: int, arrays: Arrays) -> None:
        with suppress(OSError):
            if self._folder.is_dir():  # If not, its data may have been deleted, and nothing of it is to come back.
                self._files.write(part, 0, arrays)
                os.utime(self._folder)

    def leave(self) -> None:
        if held := self._held:
            self._held = None
            held.close()

    def _read(self, part: int) -> Arrays | None:
        paths = (path for path in checkpoint_files(self._folder) if position_of(path)[0] == part)
        return next(filter(None, map(self._files.read, paths)), None)

    def _beat(self, has_left: threading.Event) -> None:
        """In the file's content, since NFS shows a file's time late."""
        while not has_left.wait(_BEAT_SECONDS):
            with suppress(OSError):
                (self._folder / _BEAT).write_bytes(secrets.token_bytes(8))


def keep_within(limit: float, folders: Iterable[Path]) -> None:
    """Removes those that were used longest ago, until the rest fit so many bytes. The latest stays, and any at work."""
    with suppress(OSError, NotImplementedError):
        for place, folder in enumerate(sorted(folders, key=lambda folder: -folder.stat().st_mtime)):
            if (limit := limit - max(disk_bytes(folder), _LEAST_BYTES)) < 0 and place:
                with suppress(TimeoutError), locked(folder / LOCK, wait=False):
                    shutil.rmtree(folder, ignore_errors=True)
