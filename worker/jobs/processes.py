"""Starting a job's process. Importing torch takes seconds, so jobs are forked from a process that has done so."""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, BinaryIO

from retentia.worker.jobs.child import main

_starter: Any = multiprocessing.get_context("spawn")


def preload(environment: dict[str, str]) -> None:
    """Only for a machine with no GPU, whose drivers do not survive a fork. Every job must have these threads."""
    global _starter
    if sys.platform == "linux":
        os.environ.update(environment)
        _starter = multiprocessing.get_context("forkserver")
        _starter.set_forkserver_preload(["retentia.worker.jobs.preload"])
        multiprocessing.forkserver.ensure_running()


class JobProcess:
    """A job's process, in a session of its own: Ctrl-C is for the worker, which stops its jobs in good order."""

    def __init__(self, title: str, environment: dict[str, str], log: Path) -> None:
        log.touch()
        (its_input, to_it), (from_it, its_output) = (_starter.Pipe(duplex=False) for _ in range(2))
        with its_input, to_it, from_it, its_output:
            self._process = _starter.Process(target=_become, args=(title, environment, log, its_input, its_output))
            self._process.start()
            self._input = os.fdopen(os.dup(to_it.fileno()), "wb")
            self.output: BinaryIO = os.fdopen(os.dup(from_it.fileno()), "rb")

    def send(self, line: str) -> None:
        with suppress(BrokenPipeError):  # Its end is noticed on its output.
            self._input.write(f"{line}\n".encode())
            self._input.flush()

    def stop(self, at_once: bool) -> None:
        self._process.kill() if at_once else self._process.terminate()

    def wait(self) -> int:
        self._process.join()
        return self._process.exitcode

    def close(self) -> None:
        self.stop(at_once=True)
        self.wait()
        with suppress(BrokenPipeError):
            self._input.close()


def _become(title: str, environment: dict[str, str], log: Path, input: Connection, output: Connection) -> None:
    os.setsid()
    os.environ.update(environment, SPT_NOENV="1")  # Or the title below would overwrite the environment.
    from setproctitle import setproctitle

    setproctitle(title)
    with input, output, log.open("ab") as errors:
        for number, descriptor in enumerate((input.fileno(), output.fileno(), errors.fileno())):
            os.dup2(descriptor, number)
    main()
