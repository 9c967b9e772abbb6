"""Writing files and folders so that a crash leaves the old one or the new one, never half of one; and locks."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock  # noqa: TID251

UNFINISHED = ".unfinished"
CACHE_NOTES = ".notes"
"""It lies beside runs/ and models/ where those are only a cache of an object store."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a file to write, which becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{secrets.token_hex(4)}{UNFINISHED}")
    try:
        with aside.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def link_or_copy(file: Path, target: Path) -> None:
    """Makes `target` that file, with its time. Files can be gigabytes, so it is a hard link where that can be."""
    target.parent.mkdir(parents=True, exist_ok=True)
    aside = target.with_name(f".{secrets.token_hex(4)}{UNFINISHED}")
    try:
        try:
            os.link(file, aside)
        except OSError:
            shutil.copy2(file, aside)
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Yields a path to fill, which becomes the new `folder` if the block ends well. Its siblings must take turns."""
    shutil.rmtree(aside := folder.with_name(UNFINISHED), ignore_errors=True)  # What a killed process left.
    try:
        (new := aside / folder.name).mkdir(parents=True)
        yield new
        new.rename(folder)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def delete_path(path: Path) -> None:
    """Removes a file or a folder, if it is there. What a link leads to is someone's own, and stays."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_unfinished(*folders: Path) -> None:
    """Removes the files that killed writers left in these folders."""
    for leftover in (file for folder in folders for file in folder.glob(f".*{UNFINISHED}")):
        leftover.unlink(missing_ok=True)


@contextmanager
def locked(file: Path, wait: bool | float = True) -> Iterator[None]:
    """Holds a lock against other threads and processes. Past the seconds that it may `wait`, raises `TimeoutError`."""
    with FileLock(file, timeout=-1 if wait is True else float(wait), thread_local=False):
        yield


@contextmanager
def flocked(file: Path, is_shared: bool) -> Iterator[None]:
    """Holds a lock that many may share, or that one has alone. It never waits, but raises `BlockingIOError`."""
    with file.open("a+b") as opened:
        fcntl.flock(opened, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        yield
