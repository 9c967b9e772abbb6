"""`stand_in.py ADDRESS ARGUMENT...`: has the warm server run `python ARGUMENT...`, and ends as that does."""

# Importing pathlib would add much to the time that this takes.
# ruff: noqa: PTH109, PTH208
import marshal
import os
import signal
import socket
import sys

PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}

signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)  # Until there is a process to pass them to.
files = [int(name) for name in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{name}")]
lifeline, _held_until_exit = os.pipe()
with socket.socket(socket.AF_UNIX) as server, server.makefile("rwb") as channel:
    server.connect(sys.argv[1])
    socket.send_fds(server, [b"."], [lifeline, *files])
    marshal.dump((os.getpid(), sys.argv[2:], dict(os.environ), os.getcwd(), files), channel)
    channel.flush()
    for file in files:  # Or the other end of a pipe would not see the fork close it.
        os.close(file)
    pid = int(channel.readline())
    for number in PASSED_ON:
        signal.signal(number, lambda number, _: os.kill(pid, number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PASSED_ON)
    code = int(channel.readline())

if code < 0:
    if -code != signal.SIGKILL:
        signal.signal(-code, signal.SIG_DFL)
    signal.raise_signal(-code)
os._exit(code)
