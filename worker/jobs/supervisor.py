"""Seeing one claimed job through: its process, its lease, and its events."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Protocol

from retentia.shared.jobs import Ending, Requested
from retentia.shared.results.events import EVENT, Event
from retentia.worker.jobs.processes import JobProcess
from retentia.worker.jobs.protocol import CONFIRM, Job

# Events share a report for up to this share of the job's age, since reports take time from the cores that train.
_GATHER_SHARE, _MOST_GATHER_SECONDS = 0.03, 0.5
_END, _STOP = b"", b"stop"


class StoreDown(Exception):
    """A report could not be stored, and may be made again."""


class Claim(Protocol):
    """A job that has been taken, and where news of it goes: SQL on a server, or else an experiment's folder."""

    job: Job

    def report(self, events: Sequence[Event], confirm: bool, ending: Ending | None) -> Requested | None:
        """Stores all of it or nothing, and returns what the user has asked for. Raises `LeaseLost` or `StoreDown`."""

    def close(self) -> None:
        """Called last, once the job's process is gone."""


class Supervisor:
    def __init__(self, claim: Claim, renewal_seconds: float, amended: Callable[[Ending], Ending]) -> None:
        """`amended` gives what is reported for the way that the process has ended."""
        self._claim, self.job, self._renewal_seconds, self._amended = claim, claim.job, renewal_seconds, amended
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._unsaved: list[Event] = []
        self._ending: Ending | None = None
        self._must_stop = self._awaits_confirmation = False
        self._started = time.monotonic()

    def run(self, environment: dict[str, str]) -> None:
        """Until this attempt has ended and been reported. Raises `LeaseLost` and `StoreDown`, with the process gone."""
        job = self.job
        try:
            job.folder.mkdir(parents=True, exist_ok=True)
            process = JobProcess(f"retentia job {job.kind} {job.id}", environment, job.log)
        except (OSError, EOFError) as error:
            failure = Ending(outcome="failed", error=f"Its process could not be started: {error}.", cause="files")
            self._claim.report([], False, failure)
            return
        with closing(process):
            process.send(job.model_dump_json())
            threading.Thread(target=self._listen, args=(process,), daemon=True).start()
            self._follow(process)

    def stop(self) -> None:
        """Asks for a checkpoint and an end. Safe from any thread, and from a signal's handler."""
        self._lines.put(_STOP)

    def _listen(self, process: JobProcess) -> None:
        with process.output:
            for line in process.output:
                if line.endswith(b"\n"):  # A killed process may leave half a line.
                    self._lines.put(line)
        self._lines.put(_END)

    def _follow(self, process: JobProcess) -> None:
        renewed = time.monotonic()
        while True:
            self._gather(process)
            try:
                requested = self._claim.report(self._unsaved, self._awaits_confirmation, self._ending)
            except StoreDown:
                if time.monotonic() - renewed > (self.job.lease_seconds or 0):
                    raise  # The reconciler will queue it again, and the next attempt will repeat its events.
                continue
            if self._ending:
                return
            process.send(CONFIRM if self._awaits_confirmation else "")
            renewed, self._unsaved, self._awaits_confirmation = time.monotonic(), [], False
            self._must_stop |= bool(requested)
            if self._must_stop:
                process.stop(at_once=requested == "cancel")

    def _gather(self, process: JobProcess) -> None:
        """Waits for news, or for the next renewal. What someone is waiting for is passed on at once."""
        deadline = time.monotonic() + self._renewal_seconds
        with suppress(Empty):
            while (left := deadline - time.monotonic()) > 0:
                if (line := self._lines.get(timeout=left)) == _STOP:
                    self._must_stop = True
                elif line == _END:
                    self._ending = self._ending or self._amended(self._silent_ending(process.wait()))
                elif line.strip() == CONFIRM.encode():
                    self._awaits_confirmation = True
                elif line.startswith(b'{"outcome"'):
                    self._ending = self._amended(Ending.model_validate_json(line))
                else:
                    self._unsaved.append(EVENT.validate_json(line))
                    now = time.monotonic()
                    deadline = min(deadline, now + min(_GATHER_SHARE * (now - self._started), _MOST_GATHER_SECONDS))
                    continue
                return

    def _silent_ending(self, code: int) -> Ending:
        """For a process that ended without a word."""
        if self._must_stop:
            return Ending(outcome="stopped")
        if code == -signal.SIGKILL:
            cause = "Its process was killed, most likely for want of memory: lower train.batch_size or data.size."
        else:
            cause = f"Its process ended with code {code}; see its folder's log.txt."
        return Ending(outcome="crashed", error=cause)
