"""How a job's process and its worker talk to each other.

Standard input brings the job, then a line for each renewal of the lease. Standard output carries JSON lines, the last
of which is the ending.
"""

import os
import select
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from retentia.shared.errors import Diverged
from retentia.shared.paths import DataPaths
from retentia.worker.engine.plugins.loading import load_plugins


class Job(BaseModel):
    options: dict[str, Any]
    """A run's spec, an analysis's options, or which of a model's jobs it is."""
    folder: Path
    """The run's, or the model's."""
    places: DataPaths
    token: int
    """The lease's fencing token."""
    lease_seconds: float
    out: Path | None = None
    stages: int | None = None
    plugins: list[str] = []
    loggers: list[str] = []


class Ending(BaseModel):
    outcome: Literal["completed", "stopped", "curating", "failed", "crashed"]
    error: str | None = None
    has_diverged: bool = False


Send = Callable[[BaseModel], None]


def serve(work: Callable[[Job, Send], Ending]) -> None:
    job = Job.model_validate_json(os.fdopen(0, "rb", buffering=0, closefd=False).readline())
    threading.Thread(target=_end_with_lease, args=(job.lease_seconds,), daemon=True).start()
    channel = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.

    from retentia.worker.engine.hardware.allocator import keep_freed_memory
    from retentia.worker.engine.hardware.failures import explain

    def send(message: BaseModel) -> None:
        print(message.model_dump_json(), file=channel)

    keep_freed_memory()
    try:
        load_plugins(job.plugins, ambient=False)
        send(work(job, send))
    except Exception as error:
        unforeseen = f"{type(error).__name__}: {error!s:.500} The traceback is in its folder's log.txt."
        with suppress(OSError):  # The log's disk may be the very trouble.
            traceback.print_exc()
        send(Ending(outcome="failed", error=explain(error) or unforeseen, has_diverged=isinstance(error, Diverged)))


def _end_with_lease(seconds: float) -> None:
    """Without its worker, this process would work on beside its replacement."""
    while select.select([0], [], [], seconds)[0] and os.read(0, 4096):
        pass
    os._exit(1)
