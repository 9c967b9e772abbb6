"""A server's model whose folder lies in an object store, as the API and as a job see it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy.orm import Session

from retentia.shared.db import models
from retentia.shared.db.jobs import UNFINISHED
from retentia.shared.db.tables import ModelJobRow
from retentia.shared.errors import Conflict, RetentiaError
from retentia.shared.models.folder import Damaged, ModelFolder
from retentia.shared.models.jobs import JOBS
from retentia.shared.models.records import Header
from retentia.shared.models.served_files import SERVED, ServedFiles
from retentia.shared.remote.storage import RemoteStorage, Storage
from retentia.shared.remote.store import Guard
from retentia.shared.remote.working_copy import WorkingCopy
from retentia.shared.storage.runs import LOG

T = TypeVar("T")
_APART = (f"{JOBS}/", f"{SERVED}/", LOG)
"""What no version needs."""


class _Busy(Conflict, TimeoutError):
    """As from a lock that is taken."""


def open_model(storage: Storage, model_id: str) -> ModelFolder:
    """The model's folder, for one thread. It may be changed only within its `editing` or `working`."""
    if isinstance(storage, RemoteStorage):
        return _CachedModel(storage, model_id)
    return ModelFolder(storage.read(f"models/{model_id}"))


class _StoredServedFiles(ServedFiles):
    """They go to the store and come from it directly, past any working copy."""

    def __init__(self, storage: RemoteStorage, model_id: str) -> None:
        self._storage, self._key = storage, f"models/{model_id}"
        self._is_there: Guard = partial(models.get, model_id=model_id)

    def folder(self, under: str) -> Path:
        return self._storage.read(self._key, only=f"{SERVED}/{under}/") / SERVED / under

    def rewrite(self, path: str, change: Callable[[bytes], bytes]) -> None:
        self._storage.rewrite(self._key, f"{SERVED}/{path}", change, self._is_there)

    def add(self, contents: Mapping[str, bytes]) -> None:
        self._storage.write_all(self._key, {f"{SERVED}/{path}": own for path, own in contents.items()}, self._is_there)

    def discard(self, paths: Collection[str]) -> None:
        if paths:
            self._storage.discard(self._key, {f"{SERVED}/{path}" for path in paths})


class _CachedModel(ModelFolder):
    """It reads this machine's cache, and moves to a working copy for as long as it is being changed."""

    def __init__(self, storage: RemoteStorage, model_id: str) -> None:
        self._storage, self._id, self._key, self._is_changing = storage, model_id, f"models/{model_id}", False
        super().__init__(storage.cache.root / self._key)

    @property
    def served(self) -> ServedFiles:
        return _StoredServedFiles(self._storage, self._id)

    def header(self) -> Header:
        if self._is_changing:
            return super().header()
        self._storage.read(self._key, without=_APART)
        with suppress(RetentiaError):
            return super().header()
        self._fetch_again()
        return super().header()

    def read(self, read: Callable[[Header], T]) -> T:
        with suppress(Damaged):
            return super().read(read)
        self._fetch_again()
        return super().read(read)

    def _fetch_again(self) -> None:
        """Mends whatever is damaged only in this machine's cache."""
        self._storage.cache.distrust()
        self._storage.read(self._key, without=_APART)

    @contextmanager
    def editing(self, confirm: Callable[[], None] = lambda: None) -> Iterator[Header]:
        with self._changing(lambda session: models.get(session, self._id)), super().editing(confirm) as header:
            yield header

    @contextmanager
    def working(self, job: str | None = None, wait: bool = True) -> Iterator[Header]:
        with self._storage.database.writing() as session:
            self._check_has_no_job(session)
        with self._changing(self._check_has_no_job), super().working(job, wait) as header:
            yield header

    def _check_has_no_job(self, session: Session) -> None:
        """No lock reaches a job's machine, and its version may need the blobs that are to go."""
        models.get(session, self._id, lock=True)
        if models.jobs_of(session, self._id, ModelJobRow.status.in_(UNFINISHED), limit=1):
            raise _Busy("The model is being changed. Try again once its jobs have ended.")

    @contextmanager
    def _changing(self, guard: Callable[[Session], object]) -> Iterator[None]:
        if self._is_changing:
            yield
            return
        cached = self.path
        try:
            with self._storage.changing(self._key, _APART, guard) as path:
                self._is_changing = True
                super().__init__(path)
                yield
        finally:
            self._is_changing = False
            super().__init__(cached)


class JobsModel(ModelFolder):
    """A job's working copy. A promotion that was made elsewhere while it trained is in the header that it edits."""

    def __init__(self, storage: RemoteStorage, copy: WorkingCopy) -> None:
        super().__init__(copy.path)
        self._storage, self._copy = storage, copy

    @property
    def served(self) -> ServedFiles:
        return _StoredServedFiles(self._storage, self._copy.key.partition("/")[2])

    @contextmanager
    def editing(self, confirm: Callable[[], None] = lambda: None) -> Iterator[Header]:
        storage, copy = self._storage, self._copy
        storage.patiently(lambda: copy.push(storage.report))  # The blobs go first, to leave no time for a conflict.
        storage.patiently(lambda: copy.pull(storage.report))
        with super().editing(confirm) as header:
            yield header
        storage.patiently(lambda: copy.push(storage.report))
