"""One run, in a process of its own: CUDA does not survive a fork, and a crash here costs only this run.

Standard input brings the job, then a line for each renewal of the lease. Standard output carries the events, then the
ending. SIGTERM asks for a checkpoint and a stop.
"""

import os
import select
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel


class Job(BaseModel):
    spec: dict[str, Any]
    folder: Path
    data_root: Path
    cache: Path
    token: int
    lease_seconds: float


class Ending(BaseModel):
    outcome: Literal["completed", "stopped", "failed", "crashed"]
    error: str | None = None


def main() -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_lease, args=(job.lease_seconds,), daemon=True).start()
    os.nice(5)  # The page stays quick while every core trains.
    channel = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.

    from retentia.shared.data.dataset import Places
    from retentia.shared.spec import Spec
    from retentia.worker.engine.allocator import keep_freed_memory
    from retentia.worker.engine.failures import explain
    from retentia.worker.engine.trainer import Stopped, train

    def send(message: BaseModel) -> None:
        print(message.model_dump_json(), file=channel)

    keep_freed_memory()
    try:
        spec, places = Spec.model_validate(job.spec), Places(job.data_root, job.cache)
        train(spec, job.folder, send, places=places, should_stop=stop.is_set, token=job.token)
        send(Ending(outcome="completed"))
    except Stopped:
        send(Ending(outcome="stopped"))
    except Exception as error:
        unforeseen = f"{type(error).__name__}: {error!s:.500} The traceback is in the run's log.txt."
        send(Ending(outcome="failed", error=explain(error) or unforeseen))
        traceback.print_exc()


def _end_with_lease(seconds: float) -> None:
    """Without its worker, this process would train on beside its replacement."""
    while select.select([0], [], [], seconds)[0] and os.read(0, 4096):
        pass
    os._exit(1)


if __name__ == "__main__":
    main()
