"""Keeping a machine's slots filled with jobs."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue

from retentia.shared.jobs import LeaseLost, Slot
from retentia.worker.jobs.supervisor import Claim, StoreDown, Supervisor

_MOST_THREADS = 4096  # One is started only for a slot that is in use.

FreeSlots = Iterable[tuple[int, Slot]]
"""Each with its place among the machine's slots."""

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, claim: Callable[[FreeSlots], Iterable[tuple[int, Claim]]], renewal_seconds: float = 2) -> None:
        """`claim` takes jobs for the free slots, one at a time, and yields each with its slot's place."""
        self._claim, self._renewal_seconds = claim, renewal_seconds
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._busy: dict[int, tuple[Supervisor, Future[None]]] = {}
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self.is_stopping = False

    def run(self, slots: Sequence[Slot], until_idle: bool = False) -> None:
        """Fills the free slots, in their order: now, whenever a job ends, and whenever it is woken.

        Raises what a job's thread has raised.
        """
        while not self.is_stopping:
            for place in [place for place, (_, attempt) in self._busy.items() if attempt.done()]:
                self._busy.pop(place)[1].result()
            free = ((at, slot) for at, slot in enumerate(slots) if at not in self._busy and not self.is_stopping)
            for place, claim in self._claim(free):
                self._start(place, slots[place], claim)
            if until_idle and not self._busy:
                return
            self._wakeups.get()
            while not self._wakeups.empty():
                self._wakeups.get()

    def wake(self) -> None:
        self._wakeups.put(None)

    def stop(self) -> None:
        """Starts nothing more, and asks each job for a checkpoint. Safe from any thread or signal handler."""
        self.is_stopping = True
        for supervisor, _ in list(self._busy.values()):
            supervisor.stop()
        self.wake()

    def close(self) -> None:
        """Stops, and waits for the jobs to end."""
        self.stop()
        self._threads.shutdown()

    def _start(self, place: int, slot: Slot, claim: Claim) -> None:
        supervisor = Supervisor(claim, self._renewal_seconds)

        def supervise() -> None:
            try:
                with closing(claim):
                    supervisor.run(slot.environment)
            except (LeaseLost, StoreDown):
                logger.info("Job %s is no longer this worker's.", claim.job.id)

        self._busy[place] = supervisor, (attempt := self._threads.submit(supervise))
        attempt.add_done_callback(lambda _: self.wake())
