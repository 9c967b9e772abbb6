"""The side of `support.faults.Injector` that runs in a trainer. Python imports it as it starts, from PYTHONPATH."""

import errno
import os
import resource
import select
import signal
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

FLAGS = Path(os.environ["FAULT_FLAGS"])


@cache
def signalled():
    """A pipe that is readable once this process has had a signal."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    return readable


def wait_for_leave():
    """Before each step. A trainer that has been asked to stop is let through, so that it can."""
    stop = signalled()
    with suppress(FileNotFoundError), (FLAGS / "steps-taken").open("ab") as taken:
        while taken.tell() >= (FLAGS / "steps-allowed").stat().st_size:
            if select.select([stop], [], [], 0.05)[0]:
                return
        taken.write(b".")


def faulty_fsync(descriptor, fsync=os.fsync):
    """Every file is synced between being written aside and being renamed."""
    if (FLAGS / "full-disk").exists():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if (FLAGS / "die-writing").exists() and any(FLAGS.glob("home/runs/*/checkpoints/.*.unfinished")):
        (FLAGS / "die-writing").unlink()
        os.ftruncate(descriptor, 1000)
        os.kill(os.getpid(), signal.SIGKILL)
    fsync(descriptor)


def inject():
    from retentia.worker.engine.learning import learner

    def held(optimizer, apply_gradients=learner.apply_gradients):
        wait_for_leave()
        apply_gradients(optimizer)

    learner.apply_gradients = held
    os.fsync = faulty_fsync
    if (FLAGS / "little-memory").exists():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))


def note_trespass(event, arguments):
    """Sees what Python opens or lists. A native library is given only paths that Python has looked at."""
    if event in ("open", "os.scandir", "os.listdir", "os.mkdir", "os.link") and isinstance(arguments[0], str | Path):
        path = os.path.abspath(arguments[0])  # noqa: PTH100
        if path.startswith(os.environ["FORBIDDEN_FOLDER"]):
            with (FLAGS / "trespasses").open("a") as noted:
                print(path, file=noted)


if "FORBIDDEN_FOLDER" in os.environ:
    sys.addaudithook(note_trespass)
if "multiprocessing.forkserver" in " ".join(sys.orig_argv):
    os.register_at_fork(after_in_child=inject)
elif {"--multiprocessing-fork", "train"} & set(sys.orig_argv):
    inject()
