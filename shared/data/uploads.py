"""Datasets on disk, by id, so that the engine finds them with no database.

A dataset's folder holds either what was uploaded, or a note of the path under the data root that was registered.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from retentia.shared.data.limits import MAX_DEPTH
from retentia.shared.data.tree import entries
from retentia.shared.paths import DataPaths

REGISTERED = ".registered"
DATASET_ID = re.compile("[0-9a-f]{12}")


@dataclass(frozen=True)
class Measured:
    content_hash: str
    files: int
    bytes: int


def stored_path(source: str, places: DataPaths) -> Path | None:
    """The path of the dataset with this id, or None if the source is no dataset's id."""
    if not (places.datasets and DATASET_ID.fullmatch(source) and (folder := places.datasets / source).is_dir()):
        return None
    if (folder / REGISTERED).exists():
        return places.data_root / (folder / REGISTERED).read_text(encoding="utf-8")
    return next(folder.iterdir(), None)


def fetched_path(source: str, places: DataPaths) -> Path | None:
    """As `stored_path`, for a dataset that may still be in an object store."""
    if places.datasets and DATASET_ID.fullmatch(source):
        places.fetch(places.datasets / source)
    return stored_path(source, places)


def measure(path: Path) -> Measured:
    """The hash covers each file's bytes and its place in the folder, and so not the name of the whole."""
    digest, files, size = hashlib.sha256(), 0, 0
    for file in _files(path, MAX_DEPTH):
        with file.open("rb") as content:
            digest.update(os.fsencode(file.relative_to(path)) + b"\0" + hashlib.file_digest(content, "sha256").digest())
        files, size = files + 1, size + file.stat().st_size
    return Measured(digest.hexdigest(), files, size)


def _files(path: Path, depth: int) -> Iterator[Path]:
    folders, files = entries(path) if path.is_dir() else ([], [path])
    yield from files
    for folder in folders if depth else []:
        yield from _files(folder, depth - 1)


def confine(source: str, places: DataPaths) -> str:
    """The source as a dataset's id, or relative to the data root, which another machine may mount elsewhere."""
    stored = fetched_path(source, places)
    if stored and places.datasets and stored.is_relative_to(places.datasets):
        return source
    relative = places.confine(stored.absolute() if stored else source, "data.source")
    return source if stored else relative.as_posix()
