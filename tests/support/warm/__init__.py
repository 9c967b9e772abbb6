"""A Python that starts with everything imported, for the many processes that the tests run.

Importing takes a server 3 seconds and a trainer 6, which is more than most tests then use them for. So one interpreter
imports it all (server.py), and forks for each command. `python()` is the path of a program that is used as Python is,
and stands in for the fork (stand_in.py): it hands over its arguments, environment and open files, passes signals on,
and ends as the fork does. Each fork has that path as its `sys.executable`, so the Pythons that it starts are warm too.

A test of what a process imports, of its memory, or of another cache for the hub, must use the ordinary Python.
`pytest --cold` does so everywhere.
"""

import atexit
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

SERVER, STAND_IN = (str(Path(__file__).with_name(name)) for name in ("server.py", "stand_in.py"))
IMPORTED = [
    "retentia.cli.commands.serve",
    "retentia.cli.commands.worker",
    "retentia.worker.jobs.preload",
    "support.warm.exporter",
    "torch.export._trace",
    "sympy.tensor.tensor",
    "matplotlib.figure",
    "optuna",
    "scipy.stats",
    "sklearn.manifold",
    "transformers.modeling_utils",
]

is_enabled = sys.platform == "linux"


@cache
def python():
    if not is_enabled:
        return sys.executable
    folder = tempfile.TemporaryDirectory(prefix="retentia-warm-")
    address, program = f"{folder.name}/socket", Path(folder.name, "python")
    program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-SI", STAND_IN, address])} "$@"\n')
    program.chmod(0o700)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-P", SERVER, str(listener.fileno()), program, *IMPORTED]
        server = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], cwd=folder.name, start_new_session=True
        )
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)  # It ends when its input closes.
    return str(program)


def is_stand_in(process):
    return STAND_IN in process.cmdline()


def behind(pid):
    """The process that does the work of this one: its fork if it is a stand-in, else itself."""
    import psutil  # Only here, so that the CUDA tests run without it.

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(f"warm {pid} "):
                return process
    return psutil.Process(pid)
