"""`server.py LISTENER EXECUTABLE MODULE...`: imports the modules, then forks for each stand-in that connects."""

import atexit
import fcntl
import gc
import importlib
import inspect
import marshal
import multiprocessing
import os
import runpy
import select
import signal
import site
import socket
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

SPARE = 256  # No file that a command inherits has a number this high.


def serve(listener):
    """Returns only in a fork, with its request."""
    running = {}
    while ready := select.select([0, listener, *running], [], [])[0]:
        if 0 in ready:
            os._exit(0)
        for ended in running.keys() & ready:
            pid, client = running.pop(ended)
            os.close(ended)
            with client:
                reply(client, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        if listener in ready:
            client, _ = listener.accept()
            if not (pid := os.fork()):
                for pidfd, (_, other) in running.items():
                    os.close(pidfd)
                    other.close()
                listener.close()
                return client
            running[os.pidfd_open(pid)] = pid, client


def reply(client, number):
    with suppress(OSError):  # The stand-in has been killed.
        client.sendall(b"%d\n" % number)


def take_over(client):
    """Makes this process what the stand-in would have been. Returns Python's arguments."""
    with client, client.makefile("rb") as channel:
        received = socket.recv_fds(client, 1, SPARE - 3)[1]
        stand_in, arguments, environment, folder, numbers = marshal.load(channel)
        setproctitle(f"warm {stand_in} {' '.join(arguments)}")
        reply(client, os.getpid())
    lifeline, *files = (fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, SPARE) for file in received)
    for file in received:
        os.close(file)
    for file, number in zip(files, numbers, strict=True):
        os.dup2(file, number)
        os.close(file)
    # No program can pass SIGKILL on, so the kernel is to send it when the stand-in's end of this pipe closes.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        os._exit(1)

    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, mode, 1, closefd=False) for n, mode in enumerate("rww"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.orig_argv = [sys.executable, *arguments]
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.modules.pop("sitecustomize", None)
    site.execsitecustomize()
    return arguments


def run(arguments):
    """As `python -P` would."""
    while arguments[0] in ("-B", "-P", "-u"):
        del arguments[0]
    if arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    elif arguments[0] == "-m":
        sys.argv = arguments[1:]
        warnings.filterwarnings("ignore", category=RuntimeWarning, module="runpy")  # That it is imported already.
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


def end(code):
    """As Python does, but for freeing every object, which in a fork means copying them all first."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)


if __name__ == "__main__":
    os.environ["SPT_NOENV"] = "1"
    from setproctitle import setproctitle

    setproctitle("warm server")  # It finds the title's place only while the environment is as it was.
    _, descriptor, sys.executable, *modules = sys.argv
    multiprocessing.set_executable(sys.executable)
    sys.path.append(str(Path(__file__).parents[2]))
    for module in modules:
        gc.disable()
        importlib.import_module(module)
    inspect.getmodule(sys._getframe())  # It notes every module's file, for pydantic to find a plug-in's docstrings.
    gc.freeze()
    gc.set_threshold(100_000)  # As in conftest.py, and so is the next.
    os.fsync = lambda descriptor: None
    gc.enable()
    assert len(list(Path("/proc/self/task").iterdir())) == 1, "A thread would not survive the fork."
    signal.signal(signal.SIGINT, signal.default_int_handler)  # It is ignored if the tests run in the background.
    try:
        run(take_over(serve(socket.socket(fileno=int(descriptor)))))
    except SystemExit as leaving:
        if isinstance(leaving.code, str):
            print(leaving.code, file=sys.stderr)
        end(1 if isinstance(leaving.code, str) else leaving.code or 0)
    except BaseException:
        traceback.print_exc()
        end(1)
    end(0)
