"""Put on PYTHONPATH, this brings on the faults that have to strike inside the trainer, at a test's signal."""

import errno
import os
import resource
import signal
import sys
from pathlib import Path


def inject():
    flags, fsync = Path(os.environ["FAULT_FLAGS"]), os.fsync

    def faulty_fsync(descriptor):
        """Every file is synced between being written aside and being renamed."""
        if (flags / "full-disk").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if (flags / "die-writing").exists() and any(flags.glob("home/runs/*/checkpoints/.*.unfinished")):
            (flags / "die-writing").unlink()
            os.ftruncate(descriptor, 1000)
            os.kill(os.getpid(), signal.SIGKILL)
        fsync(descriptor)

    os.fsync = faulty_fsync
    if (flags / "little-memory").exists():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))


if "multiprocessing.forkserver" in " ".join(sys.orig_argv):
    os.register_at_fork(after_in_child=inject)
elif "--multiprocessing-fork" in sys.orig_argv:
    inject()
