"""Writing files and folders so that a crash leaves the old one or the new one, never half of one; and locks."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock  # noqa: TID251

UNFINISHED = ".unfinished"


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


def remove_unfinished(*folders: Path) -> None:
    """Removes the files that killed writers left in these folders."""
    for leftover in (file for folder in folders for file in folder.glob(f".*{UNFINISHED}")):
        leftover.unlink(missing_ok=True)


@contextmanager
def locked(file: Path, wait: bool = True) -> Iterator[None]:
    """Holds a lock against other threads and processes. Unless it may `wait`, a taken one raises `TimeoutError`."""
    with FileLock(file, timeout=-1 if wait else 0, thread_local=False):
        yield
