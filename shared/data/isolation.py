"""Users' files are read in child processes, with limits on memory and time. A hostile file costs only its reader."""

import os
import pickle
import queue
import resource
import select
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from retentia.shared.data.dataset import source_error
from retentia.shared.data.modalities import PLUGIN_LOADERS
from retentia.shared.errors import RetentiaError
from retentia.shared.parts.discovery import installed_plugins

T = TypeVar("T")
LEAST_BYTES, BYTES_PER_BYTE = 10**9, 50
LEAST_SECONDS, MOST_SECONDS, BYTES_PER_SECOND = 60, 3600, 100_000
_AT_ONCE = 4

has_left: ContextVar[Callable[[], bool]] = ContextVar("has_left", default=lambda: False)
"""Whether the client of the current request has gone."""

plugins: list[str] = []
"""The server's plug-in files. A reader imports them, and the installed ones, if it meets a modality of theirs."""

_turns, _idle = threading.Semaphore(_AT_ONCE), queue.LifoQueue["subprocess.Popen[bytes]"]()


class ClientLeft(RetentiaError):
    pass


def in_reader(path: Path, read: Callable[..., T], *arguments: Any) -> T:
    """Calls `read(*arguments)` in a child process, whose limits grow with the size of the `path` that it reads."""
    memory, seconds = limits_for(path)
    while not _turns.acquire(timeout=0.2):
        _check_client()
    try:
        succeeded, outcome = _ask(pickle.dumps((memory, seconds, plugins, read, arguments)))
    finally:
        _turns.release()
    if succeeded:
        return outcome
    if isinstance(outcome, Exception):
        raise outcome
    if outcome == -signal.SIGALRM:
        raise source_error(f"{path.name} could not be read within {seconds:,} seconds. Split it, or save it again.")
    raise source_error(
        f"{path.name} could not be read within {memory / 1e9:.1f} GB of memory, far more than its size calls for. "
        "In a workbook, remove any stray cell far from the table. Save arrays without compression."
    )


def limits_for(path: Path) -> tuple[int, int]:
    """The bytes and the seconds that reading this path may take."""
    most, size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4, 0
    inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in inside if path.is_dir() else [path]:
        with suppress(OSError):
            size += file.stat().st_size
        if size * BYTES_PER_BYTE > most:
            return most, MOST_SECONDS
    return min(most, LEAST_BYTES + BYTES_PER_BYTE * size), min(MOST_SECONDS, LEAST_SECONDS + size // BYTES_PER_SECOND)


def _ask(task: bytes) -> tuple[bool, Any]:
    """Whether it succeeded; and its result, its error, or how its process ended."""
    reader = _take()
    assert reader.stdin and reader.stdout
    try:
        reader.stdin.write(task)
        reader.stdin.flush()
        while not select.select([reader.stdout], [], [], 0.1)[0]:
            _check_client()
        reply = pickle.load(reader.stdout)
    except (EOFError, pickle.UnpicklingError, BrokenPipeError):
        return False, reader.wait()
    except BaseException:
        reader.kill()
        reader.wait()
        raise
    _idle.put(reader)
    return reply


def _take() -> "subprocess.Popen[bytes]":
    with suppress(queue.Empty):
        while (reader := _idle.get_nowait()).poll() is not None:
            pass
        return reader
    # Every thread's stack and buffers count against the limit, so their number must not go by the machine's cores.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-P", "-m", __name__], env=environment, start_new_session=True, **pipes)


def _check_client() -> None:
    if has_left.get()():
        raise ClientLeft("The client has gone.")


def _serve(tasks: BinaryIO, replies: BinaryIO) -> None:
    """Answers tasks until the server ends, or until memory runs out, which may leave it in any state."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    while tasks.peek(1):  # type: ignore[attr-defined]
        memory, seconds, plugins[:], read, arguments = pickle.load(tasks)
        wanted = _data_bytes() + memory
        with suppress(ValueError):  # macOS has no such limit.
            resource.setrlimit(
                resource.RLIMIT_DATA, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
            )
        signal.alarm(seconds)
        try:
            reply = pickle.dumps((True, read(*arguments)))
        except (RetentiaError, OSError) as error:
            reply = pickle.dumps((False, error))
        except Exception as error:
            if isinstance(error, MemoryError) or any(
                words in str(error) for words in ("Out of Memory", "Insufficient memory")
            ):
                return
            reply = pickle.dumps((False, RuntimeError(traceback.format_exc())))
        signal.alarm(0)
        resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
        replies.write(reply)
        replies.flush()


def _data_bytes() -> int:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    return 0


def _load_plugins() -> None:
    if plugins or installed_plugins():
        import_module("retentia.worker.engine.plugins.loading").load_plugins(optional=plugins)


if __name__ == "__main__":
    PLUGIN_LOADERS.append(_load_plugins)
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.
    _serve(sys.stdin.buffer, channel)
