"""Keeping a machine's slots filled with jobs."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

from retentia.shared.jobs import Ending, LeaseLost, Slot
from retentia.worker.jobs.slots import is_small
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
        self._failed_sharing: set[str] = set()
        self.is_stopping = False

    def run(self, slots: Sequence[Slot], until_idle: bool = False) -> None:
        """Fills the free slots, in their order: now, whenever a job ends, and whenever it is woken.

        Raises what a job's thread has raised.
        """
        while not self.is_stopping:
            for place in [place for place, (_, attempt) in self._busy.items() if attempt.done()]:
                self._busy.pop(place)[1].result()
            for place, claim in self._claim(self._free(slots)):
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

    def _free(self, slots: Sequence[Slot]) -> FreeSlots:
        """Those on the emptiest GPU come first. A GPU that is in use takes only a small run, and only beside such."""

        def others(place: int) -> set[int]:
            return {at for at in self._busy if slots[at].gpu == slots[place].gpu} if slots[place].gpu else set()

        left = [place for place in range(len(slots)) if place not in self._busy]
        while left and not self.is_stopping:
            left.remove(place := min(left, key=lambda place: len(others(place))))
            beside = [self._busy[at][0].job for at in others(place)]
            if all(job.shares_gpu for job in beside):
                yield place, replace(slots[place], admits=self._may_share) if beside else slots[place]

    def _may_share(self, job_id: str, options: Mapping[str, Any]) -> bool:
        return job_id not in self._failed_sharing and is_small(options)

    def _start(self, place: int, slot: Slot, claim: Claim) -> None:
        job = claim.job
        job.shares_gpu = bool(slot.gpu) and job.kind == "run" and self._may_share(job.id, job.options)

        def amended(ending: Ending) -> Ending:
            """Want of memory shows in many ways, so any failure is tried again, with the GPU to itself."""
            if not job.shares_gpu or ending.outcome not in ("failed", "crashed") or ending.cause == "divergence":
                return ending
            self._failed_sharing.add(job.id)
            return Ending(outcome="stopped")

        supervisor = Supervisor(claim, self._renewal_seconds, amended)

        def supervise() -> None:
            try:
                with closing(claim):
                    supervisor.run(slot.environment)
            except (LeaseLost, StoreDown):
                logger.info("Job %s is no longer this worker's.", claim.job.id)

        self._busy[place] = supervisor, (attempt := self._threads.submit(supervise))
        attempt.add_done_callback(lambda _: self.wake())
