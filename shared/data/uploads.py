"""Datasets on disk, by id, so that the engine finds them with no database.

A dataset's folder holds either what was uploaded, or a note of the path under the data root that was registered.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from retentia.shared.data.dataset import source_error
from retentia.shared.data.limits import MAX_DEPTH
from retentia.shared.data.tree import entries
from retentia.shared.paths import DataPaths

REGISTERED = ".registered"


@dataclass(frozen=True)
class Measured:
    content_hash: str
    files: int
    bytes: int


def stored_path(source: str, places: DataPaths) -> Path | None:
    """None if the source is no dataset's id."""
    if not (places.datasets and re.fullmatch("[0-9a-f]{12}", source) and (folder := places.datasets / source).is_dir()):
        return None
    if (folder / REGISTERED).exists():
        return places.data_root / (folder / REGISTERED).read_text(encoding="utf-8")
    return next(folder.iterdir())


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
    root, stored = places.data_root.resolve(), stored_path(source, places)
    if stored and places.datasets and stored.is_relative_to(places.datasets):
        return source
    outside = source_error(
        "the server reads only what is inside its data root. Move the data there, upload it, or start with --data-root."
    )
    try:
        relative = (stored or root / source).resolve().relative_to(root)
    except (ValueError, OSError, RuntimeError):
        raise outside from None
    if source.startswith("~"):
        raise outside
    _refuse_links_out(root / relative, root)
    return source if stored else relative.as_posix()


def _refuse_links_out(folder: Path, root: Path) -> None:
    pending, seen = [folder], set()
    while pending:
        if (current := pending.pop()) in seen or not os.path.isdir(current) or not os.access(current, os.R_OK):  # noqa: PTH112
            continue
        seen.add(current)
        with os.scandir(current) as scan:
            for entry in (entry for entry in scan if entry.is_symlink() or entry.is_dir()):
                if not (target := Path(os.path.realpath(entry))).is_relative_to(root):
                    raise source_error(
                        f"{Path(entry).relative_to(root)} is a link that leads outside the data root. Remove it."
                    )
                pending.append(target)
