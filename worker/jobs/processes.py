"""Starting a job's process. Importing torch takes seconds, so a process that has done so stands by to be forked."""

import multiprocessing
import multiprocessing.forkserver
import os
import runpy
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, BinaryIO

_starter: Any = multiprocessing.get_context("spawn")


def stand_by(environment: dict[str, str]) -> None:
    """Only for a machine with no GPU, whose drivers do not survive a fork. Every job must have this environment."""
    global _starter
    if sys.platform == "linux":
        os.environ.update(environment)
        _starter = multiprocessing.get_context("forkserver")
        _starter.set_forkserver_preload(["retentia.worker.jobs.preload"])
        multiprocessing.forkserver.ensure_running()


class JobProcess:
    """As `python -m program`, in a session of its own: Ctrl-C is for the worker, which stops its jobs in good order."""

    def __init__(self, program: str, environment: dict[str, str], log: Path) -> None:
        log.touch()
        (its_input, to_it), (from_it, its_output) = (_starter.Pipe(duplex=False) for _ in range(2))
        with its_input, to_it, from_it, its_output:
            self._process = _starter.Process(target=_become, args=(program, environment, log, its_input, its_output))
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


def _become(program: str, environment: dict[str, str], log: Path, input: Connection, output: Connection) -> None:
    os.setsid()
    os.environ.update(environment, SPT_NOENV="1")  # Or the title below would overwrite the environment.
    from setproctitle import setproctitle

    setproctitle(f"{program} {log.parent.name}")
    with input, output, log.open("ab") as errors:
        for number, descriptor in enumerate((input.fileno(), output.fileno(), errors.fileno())):
            os.dup2(descriptor, number)
    runpy.run_module(program, run_name="__main__")
