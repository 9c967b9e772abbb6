"""Background work that may hang, as on a silent receiver or a lost mount. Each subject has a thread of its own."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Protocol

from retentia.shared.remote.upkeep import repeat

_PARTING_SECONDS = 5

logger = logging.getLogger(__name__)


class Errand(Protocol):
    name: str
    """What it does, to follow "Cannot". Its threads have this name."""

    def due(self) -> Collection[str]:
        """The ids of the subjects that have work now."""

    def do(self, subject: str) -> bool:
        """Claims the subject in SQL and does one piece of its work. Returns whether there may be more."""


@contextmanager
def running(errand: Errand, every_seconds: float) -> Iterator[None]:
    stopping, threads = threading.Event(), dict[str, threading.Thread]()

    def work(subject: str) -> None:
        try:
            while not stopping.is_set() and errand.do(subject):
                pass
        except Exception as error:  # Its claim runs out, and it is tried again.
            logger.warning("Cannot %s (%s), and will try again: %s", errand.name, subject, str(error).split("\n")[0])

    def start_due() -> None:
        for subject in [subject for subject, thread in threads.items() if not thread.is_alive()]:
            del threads[subject]
        for subject in set(errand.due()) - threads.keys():
            (thread := threading.Thread(target=work, args=(subject,), name=errand.name, daemon=True)).start()
            threads[subject] = thread

    arguments = errand.name, every_seconds, start_due, stopping
    (starter := threading.Thread(target=repeat, args=arguments, name=errand.name, daemon=True)).start()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + _PARTING_SECONDS  # So that what has just been sent is noted, and not sent again.
        starter.join(_PARTING_SECONDS)
        for thread in list(threads.values()):
            thread.join(max(0, deadline - time.monotonic()))
