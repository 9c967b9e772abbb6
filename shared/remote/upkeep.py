"""The background work that an object store needs, of every machine and of the API."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from sqlalchemy import select

from retentia.shared.db import folders
from retentia.shared.db.tables import FolderRow
from retentia.shared.remote import server_files
from retentia.shared.remote.storage import RemoteStorage, Storage

_SELDOM_SECONDS = 300
Tasks = dict[str, tuple[float, Callable[[], object]]]
"""By name: the seconds between two runs, and the task."""

logger = logging.getLogger(__name__)


def upkeep(storage: Storage, is_api: bool) -> AbstractContextManager[None]:
    """Each task has a thread, so that a store that hangs never keeps an erasure from this machine's cache."""
    tasks: Tasks = {}
    if isinstance(storage, RemoteStorage):
        often, store, own = storage.settings.renewal_seconds, storage.store, storage.settings.places
        tasks = {"tidy the cache": (often, storage.tidy), "shrink the cache": (15 * often, storage.cache.evict)}
        if is_api:
            tasks |= {
                "send files to workers": (0.1, partial(_start_sending, storage)),
                "delete from the store": (often, store.collect),
                "follow the data root": (_SELDOM_SECONDS, partial(server_files.drop_deleted, store, own)),
                "look for orphans": (_SELDOM_SECONDS, partial(remove_orphans, storage, set())),
            }
    return repeating(tasks)


@contextmanager
def repeating(tasks: Tasks) -> Iterator[None]:
    """Repeats each task in a thread of its own, until the block ends."""
    stopping = threading.Event()
    for name, (seconds, task) in tasks.items():
        threading.Thread(target=repeat, args=(name, seconds, task, stopping), name=name, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def repeat(name: str, seconds: float, task: Callable[[], object], stopping: threading.Event) -> None:
    """Does the task now and every so many seconds, whether or not it fails."""
    is_failing = False
    while not stopping.is_set():
        try:
            task()
            is_failing = False
        except Exception as error:  # Whichever of the database, the store and the disk fails, it may recover.
            if not is_failing:
                logger.warning("Cannot %s, and will keep trying: %s", name, str(error).partition("\n")[0])
            is_failing = True
        stopping.wait(max(seconds, 2 * is_failing))


def remove_orphans(storage: RemoteStorage, suspects: set[tuple[str, str]]) -> None:
    """Removes the folders whose run, dataset or model a crash has left unmade or half deleted.

    A folder is stored just before its row, so only one that was among the `suspects` of the last call goes.
    """
    with storage.database.reading() as session:
        stored, owned = session.execute(select(FolderRow.key, FolderRow.revision)), set(folders.keys(session))
        orphans = {(key, revision) for key, revision in stored if key not in owned and not key.startswith("server/")}
    for key, _ in orphans & suspects:
        storage.remove(key)
    suspects.clear()
    suspects |= orphans


def _start_sending(storage: RemoteStorage) -> None:
    while request := server_files.take_request(storage.store):
        arguments = storage.store, request, storage.settings.places
        threading.Thread(target=server_files.send, args=arguments, daemon=True).start()
