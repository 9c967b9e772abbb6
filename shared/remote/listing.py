"""Which files a folder has: as the store notes them, and as they lie on a disk."""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retentia.shared.errors import RetentiaError


class Entry(NamedTuple):
    """One file. It is the bytes of its blob from the offset on."""

    blob: str
    offset: int
    size: int
    digest: str
    mtime_ns: int
    """It is kept, since images can be ordered by it, and decoded copies go by it."""


Listing = dict[str, Entry]
"""By the path within the folder. An empty folder is listed as an empty file whose path ends in a slash."""


def encode(listing: Listing) -> bytes:
    return zlib.compress(json.dumps({"format": 1, "files": listing}, separators=(",", ":")).encode(), 1)


def decode(content: bytes) -> Listing:
    stored = json.loads(zlib.decompress(content))
    if stored["format"] != 1:
        raise RetentiaError("A newer Retentia wrote this folder. Upgrade Retentia.")
    if any(path.startswith("/") or ".." in path.split("/") for path in stored["files"]):
        raise RetentiaError("The database lists a file that lies outside its folder. Restore a backup.")
    return {path: Entry(*entry) for path, entry in stored["files"].items()}


def digests(listing: Listing) -> dict[str, str]:
    return {path: entry.digest for path, entry in listing.items()}


def scan(
    folder: Path, leaves_out: Callable[[str], bool] = lambda path: False, follows_links: bool = False
) -> dict[str, os.stat_result]:
    """The folder's files, by their paths as in a `Listing`. Those that go meanwhile are passed over."""

    def walk(current: str, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, os.stat_result]]:
        with suppress(FileNotFoundError):
            with os.scandir(current) as found:
                entries = [entry for entry in found if not leaves_out(prefix + entry.name)]
            if prefix and not entries:
                yield prefix, Path(current).stat()
            for entry in entries:
                if entry.is_symlink() and not (follows_links and Path(entry).exists()):
                    continue
                if entry.is_file():
                    with suppress(FileNotFoundError):
                        yield prefix + entry.name, entry.stat()
                elif entry.is_dir():
                    real = Path(entry).resolve() if entry.is_symlink() else above[-1] / entry.name
                    if not any(one.is_relative_to(real) for one in above):  # A link may lead round in a circle.
                        yield from walk(entry.path, f"{prefix}{entry.name}/", (*above, real))

    return dict(walk(str(folder), "", (folder.resolve(),)))


def differences(found: dict[str, os.stat_result], stored: Listing, folder: Path) -> dict[str, Path | None]:
    """By their sizes and times, the files that a `scan` of the folder shows to be new or changed; None if gone."""
    changes: dict[str, Path | None] = dict.fromkeys(stored.keys() - found.keys())
    for path, stat in found.items():
        entry = stored.get(path)
        if not entry or not (path.endswith("/") or (entry.size, entry.mtime_ns) == (stat.st_size, stat.st_mtime_ns)):
            changes[path] = folder / path
    return changes


def remove_entry(folder: Path, path: str) -> None:
    """Removes a listing's file or empty folder, and the folders within `folder` that this leaves empty."""
    with suppress(OSError):
        (folder / path).rmdir() if path.endswith("/") else (folder / path).unlink()
        for parent in Path(path).parents[:-1]:
            (folder / parent).rmdir()
