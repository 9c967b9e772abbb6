"""Folders for work in progress. Each is locked while in use, so what a killed process left can be swept."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from retentia.shared.storage.files import locked

PREFIX = ".retentia-staging-"


@contextmanager
def staging(parent: Path, prefix: str = PREFIX, mode: int = 0o700) -> Iterator[Path]:
    """A new folder in `parent`, named by `prefix` and a fresh id, and removed afterwards. It sweeps first."""
    sweep(parent, prefix)
    with _locked_then_removed(folder := parent / f"{prefix}{secrets.token_hex(6)}"):
        folder.mkdir(mode)
        yield folder


def sweep(parent: Path, prefix: str = PREFIX) -> None:
    """Removes the staging folders in `parent` that no process is using."""
    for folder in parent.glob(f"{prefix}*/"):
        with suppress(OSError), _locked_then_removed(folder):  # It is in use, or another user's.
            pass


def sweep_home(home: Path) -> None:
    """Removes the copies of users' data that a killed upload, backup or restore left in a server's home."""
    sweep(home / "uploads", "")
    sweep(home)
    for kind in ("backup", "restore"):  # As 0.1.0 left them, by mkdtemp.
        for rows in home.glob(f".{kind}-????????/retentia.db"):
            with suppress(OSError):
                if rows.parent.stat().st_mode & 0o777 == 0o700:
                    shutil.rmtree(rows.parent)


@contextmanager
def _locked_then_removed(folder: Path) -> Iterator[None]:
    with locked(lock := folder.with_name(f"{folder.name}.lock"), wait=False):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            lock.unlink(missing_ok=True)
