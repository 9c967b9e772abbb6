"""A job's files: in place, or in a working copy that is pushed to the object store while the job goes on."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from retentia.shared.db import jobs
from retentia.shared.db.database import Database
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.served_files import SERVED
from retentia.shared.models.stored import JobsModel
from retentia.shared.paths import DataPaths
from retentia.shared.remote.bucket import StoreError
from retentia.shared.remote.storage import RemoteStorage, Storage
from retentia.shared.remote.upkeep import repeat
from retentia.shared.results.events import Event, Progress
from retentia.shared.settings import Settings
from retentia.shared.storage.runs import ANALYSES, LOG
from retentia.worker.engine.control import Control, Stopped
from retentia.worker.jobs.protocol import Job

_PUSH_SECONDS = 1
_NOT_NEEDED = {"run": (f"{ANALYSES}/", LOG), "analysis": (f"{ANALYSES}/", LOG), "model": (f"{SERVED}/",)}


@dataclass(frozen=True)
class JobFiles:
    places: DataPaths
    model: ModelFolder
    """The job's folder, for a model's job."""
    storage: Callable[[], Storage]
    """The server's."""
    save: Callable[[], None] = lambda: None
    """Returns once the job's folder is stored as it is now."""


@contextmanager
def files_of(job: Job, control: Control) -> Iterator[tuple[JobFiles, Control]]:
    """Fills the job's folder, and leaves it stored however the block ends. The work is to use the control it yields."""
    if not job.is_remote:
        yield JobFiles(job.places, ModelFolder(job.folder), lambda: Storage(*_server_of(job))), control
        return
    with closing(pusher := _Pusher(job, control)):
        storage, copy = pusher.storage, pusher.copy
        storage.patiently(lambda: copy.pull(storage.report))
        with pusher.running():
            files = JobFiles(storage.places, JobsModel(storage, copy), lambda: storage, pusher.save)
            yield files, replace(control, emit=pusher.emit)


class _Pusher:
    """Pushes the working copy from a thread of its own, so that the work never waits for the store."""

    def __init__(self, job: Job, control: Control) -> None:
        settings, database = _server_of(job)
        self._control, self._is_ending, self._failure = control, threading.Event(), ""
        # A long wait would repeat one line in the run's events.
        self._announce = lru_cache(1)(lambda activity: control.emit(Progress(activity=activity)))
        self.storage = RemoteStorage(settings, database, self._report)
        has_lease = partial(jobs.leased, lease=jobs.Lease(job.id, job.token, settings.lease_seconds))
        self.copy = self.storage.working_copy(job.key, job.folder, _NOT_NEEDED[job.kind], has_lease)

    @contextmanager
    def running(self) -> Iterator[None]:
        arguments = "save to the store", _PUSH_SECONDS, self._push, self._is_ending
        (thread := threading.Thread(target=repeat, args=arguments)).start()
        try:
            yield
        finally:
            self._is_ending.set()
            thread.join()
            self.save()

    def save(self) -> None:
        """It does not give way to a request to stop, which is what it is saving for."""
        self.storage.patiently(lambda: self.copy.push(self._announce), self._announce)

    def emit(self, event: Event) -> None:
        """The work's progress also says if its checkpoints are not reaching the store."""
        if self._failure and isinstance(event, Progress):
            event = event.model_copy(update={"activity": f"{event.activity}. Not saved yet: {self._failure}"})
        self._control.emit(event)

    def close(self) -> None:
        self.copy.close()
        self.storage.pins.close()

    def _report(self, activity: str) -> None:
        if self._control.should_stop():
            raise Stopped
        self._announce(activity)

    def _push(self) -> None:
        started = time.thread_time()
        try:
            self.copy.push(lambda activity: self._announce(activity) if self._is_ending.is_set() else None)
        except StoreError as error:
            self._failure = str(error)
            raise
        self._failure = ""
        # However many files there are to look through, training keeps its core.
        self._is_ending.wait(min(20 * (time.thread_time() - started), 10))


def _server_of(job: Job) -> tuple[Settings, Database]:
    return (settings := Settings(**job.settings)), Database(settings.database)
