"""The part of a model's folder that serving writes to: counts, and kept requests. It belongs to no version."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from retentia.shared.storage.files import locked, write_whole

SERVED = "served"


class ServedFiles:
    """Its changes take no turn among the model's jobs, and never bring back the folder of a model that is deleted."""

    def __init__(self, model: Path) -> None:
        self._path = model / SERVED

    def folder(self, under: str) -> Path:
        """One of its folders, as it is now. It may not exist."""
        return self._path / under

    def rewrite(self, path: str, change: Callable[[bytes], bytes]) -> None:
        """Replaces a file by what `change` makes of its content, which is empty at first. No other change is lost."""
        self._path.mkdir(exist_ok=True)
        with locked(self._path / ".lock"):
            write_whole(file := self._path / path, change(file.read_bytes() if file.exists() else b""))

    def add(self, contents: Mapping[str, bytes]) -> None:
        self._path.mkdir(exist_ok=True)
        for path, content in contents.items():
            write_whole(self._path / path, content)

    def discard(self, paths: Collection[str]) -> None:
        for path in paths:
            (self._path / path).unlink(missing_ok=True)
