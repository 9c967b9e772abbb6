"""A job's side of the protocol. It has a process of its own, so that a crash costs only this job."""

import os
import select
import signal
import threading
import traceback
from contextlib import suppress

from retentia.shared.errors import Diverged
from retentia.shared.jobs import Ending
from retentia.worker.engine.control import Control
from retentia.worker.jobs.protocol import CONFIRM, Job


def main() -> None:
    job = Job.model_validate_json(os.fdopen(0, "rb", buffering=0, closefd=False).readline())
    confirmed, stopping = threading.Semaphore(0), threading.Event()
    for number in (signal.SIGTERM, signal.SIGUSR2):  # The latter is how Slurm warns of the time limit.
        signal.signal(number, lambda *_: stopping.set())
    threading.Thread(target=_follow_lease, args=(job.lease_seconds, confirmed), daemon=True).start()
    channel = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.

    def confirm() -> None:
        """A supervisor that refuses ends this process."""
        print(CONFIRM, file=channel)
        confirmed.acquire()

    control = Control(
        emit=lambda event: print(event.model_dump_json(), file=channel),
        should_stop=stopping.is_set,
        job=job.id,
        token=job.token,
        confirm=confirm,
    )
    print(_attempt(job, control).model_dump_json(), file=channel)


def _attempt(job: Job, control: Control) -> Ending:
    from retentia.shared.remote.store import Outdated
    from retentia.worker.engine.hardware.failures import explain  # These import torch, which the supervisor must not.
    from retentia.worker.jobs.work import perform

    try:
        return Ending(outcome=perform(job, control))
    except Outdated:  # The next attempt starts from what the other has made of it.
        return Ending(outcome="crashed", error="Its folder was changed by someone else just as it was being saved.")
    except Exception as error:
        unforeseen = f"{type(error).__name__}: {error!s:.500} The traceback is in its folder's log.txt."
        with suppress(OSError):  # The log's disk may be the very trouble.
            traceback.print_exc()
        failed = Ending(outcome="failed", error=explain(error) or unforeseen)
        failed.cause = "divergence" if isinstance(error, Diverged) else "files" if isinstance(error, OSError) else None
        return failed


def _follow_lease(seconds: float | None, confirmed: threading.Semaphore) -> None:
    """Ends the process with its lease or its supervisor, or it would work on beside its replacement."""
    while select.select([0], [], [], seconds)[0] and (lines := os.read(0, 4096)):
        if lines.strip():  # Renewals are empty lines.
            confirmed.release()
    os._exit(1)
