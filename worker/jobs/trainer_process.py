"""One run, in a process of its own: CUDA does not survive a fork, and a crash here costs only this run.

SIGTERM asks for a checkpoint and a stop.
"""

import os
import signal
import threading

from retentia.shared.spec import Spec
from retentia.worker.jobs.loggers import logging_to
from retentia.worker.jobs.protocol import Ending, Job, Send, serve

_stop = threading.Event()


def _train(job: Job, send: Send) -> Ending:
    from retentia.worker.engine.control import Stopped
    from retentia.worker.engine.running.trainer import AwaitsCuration, train

    spec = Spec.model_validate(job.options)
    try:
        with logging_to(job.loggers, spec, job.folder, send) as emit:
            train(spec, job.folder, emit, places=job.places, should_stop=_stop.is_set, token=job.token)
    except Stopped as stop:
        return Ending(outcome="curating" if isinstance(stop, AwaitsCuration) else "stopped")
    return Ending(outcome="completed")


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGUSR2):  # The latter is how Slurm warns of the time limit.
        signal.signal(number, lambda *_: _stop.set())
    os.nice(5)  # The page and the analyses stay quick while every core trains.
    serve(_train)
