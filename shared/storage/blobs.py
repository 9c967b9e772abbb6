"""Files that are written once, are never changed, and belong to one run or one model."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from retentia.shared.storage.files import link_or_copy, write_whole


class Blobs:
    """The blobs in one folder, by name. Reading one that is not there raises `FileNotFoundError`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self, suffix: str = "") -> list[str]:
        """Those that end so, in order. A hidden file, such as one that is still being written, is no blob."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(f.name for f in self._folder.iterdir() if f.name.endswith(suffix) and f.name[0] != ".")
        return []

    def file(self, name: str) -> Path:
        """Where the blob is on this machine. Names come from files that users import, so none leads elsewhere."""
        return self._folder / Path(name).name

    def read(self, name: str) -> bytes:
        return self.file(name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        write_whole(self.file(name), content)

    @staticmethod
    def name_of(content: bytes, suffix: str) -> str:
        return hashlib.sha256(content).hexdigest()[:24] + suffix

    def add(self, content: bytes, suffix: str) -> str:
        """Stores the content under its hash, unless it is there already, and returns that name."""
        if not self.file(name := self.name_of(content, suffix)).exists():
            self.write(name, content)
        return name

    def share(self, names: Iterable[str], other: "Blobs") -> None:
        """Gives `other` these blobs."""
        for name in names:
            link_or_copy(self.file(name), other.file(name))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self.file(name).unlink(missing_ok=True)

    def keep_only(self, names: Iterable[str], suffix: str = "") -> None:
        """Removes every other blob whose name ends so."""
        self.remove(set(self.names(suffix)).difference(names))
