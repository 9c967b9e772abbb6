"""Real servers for the tests, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def require(*names):
    folders = [
        Path(__file__).parents[2] / ".venv/services/bin",
        "/usr/sbin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    installed = os.pathsep.join(map(str, folders))
    for name in names:
        if found := shutil.which(name, path=installed) or shutil.which(name):
            return found
    pytest.skip(f"needs {names[0]}, which scripts/install-services.sh installs")


def free_port():
    """It is left in TIME_WAIT. For a minute a server can then bind it by number, but it is handed to nobody else."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=120):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    def __init__(self):
        self._programs = Path(require("initdb")).resolve().parent
        self._folder = tempfile.TemporaryDirectory(prefix="retentia-postgres-")
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder.name, self._user)
        self.port = free_port()
        self._run("initdb", "--auth=trust", "--username=retentia", "--no-sync", "--encoding=UTF8", "--no-locale")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", f"{self._folder.name}/data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._folder.name, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder.name} -c fsync=off"
        self._run("pg_ctl", "start", "-w", "-l", f"{self._folder.name}/log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        import psycopg  # Only here, so that the engine's tests run without the server's libraries.

        server, name = f"postgresql://retentia@127.0.0.1:{self.port}", f"test_{secrets.token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        self._folder.cleanup()
