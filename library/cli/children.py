"""The processes that `retentia serve` starts, keeps alive, and takes down with it."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from retentia.shared.broker import embedded_url, publish_url
from retentia.shared.errors import InputError
from retentia.shared.settings import Settings
from retentia.shared.storage.files import locked

# Becomes the command, beside a watcher that ends it when our pipe closes: so even after kill -9, no child is left.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill $$ 2>/dev/null) & exec "$@" </dev/null 3<&-'
_GRACE_SECONDS = 30
_LONGEST_SOCKET_PATH = 100

logger = logging.getLogger(__name__)


@contextmanager
def _kept_alive(name: str, command: list[str], environment: dict[str, str]) -> Iterator[None]:
    leaving = threading.Event()

    def keep() -> None:
        while not leaving.is_set():
            with subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, name, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=os.environ | environment,
                start_new_session=True,  # Ctrl-C reaches only us, and we stop the worker before its broker.
            ) as process:
                while process.poll() is None and not leaving.wait(0.5):
                    pass
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            if not leaving.wait(1):
                logger.warning("The %s ended with code %s; starting it again.", name, process.returncode)

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        leaving.set()
        keeper.join()


@contextmanager
def broker(settings: Settings) -> Iterator[str]:
    """The URL of the configured broker, else of a private Redis, else of the embedded one."""
    if settings.broker_url:
        yield settings.broker_url
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(settings.home / "serve.lock", wait=False))
        except TimeoutError:
            raise InputError("--home", f"another server is using {settings.home}. Stop it, or name another.") from None
        url = embedded_url(settings)
        if program := shutil.which("redis-server") or shutil.which("valkey-server"):
            socket = settings.home / "redis.sock"
            if len(bytes(socket)) > _LONGEST_SOCKET_PATH or not re.fullmatch(r"[\w./-]+", str(socket), re.ASCII):
                socket = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="retentia-"))) / socket.name
            socket.unlink(missing_ok=True)
            private = ["--port", "0", "--unixsocket", str(socket), "--unixsocketperm", "700", "--save", ""]
            stack.enter_context(_kept_alive("broker", [program, *private, "--dir", str(socket.parent)], {}))
            deadline = time.monotonic() + 5
            while not socket.exists() and time.monotonic() < deadline:
                time.sleep(0.02)
            url = f"redis+socket://{socket}"
        publish_url(settings, url)
        yield url


def worker(settings: Settings) -> AbstractContextManager[None]:
    return _kept_alive("worker", [sys.executable, "-P", "-m", "retentia.cli", "worker"], settings.environment())
