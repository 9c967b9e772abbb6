"""What lies in a folder, and what its names say of training and test sets."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from retentia.shared.data import limits
from retentia.shared.data.dataset import Skipped, natural_order, source_error

Split = Literal["train", "test", "val"]
NEITHER_SET, NO_LABELS = "neither the training set nor the test set", "no labels to score them by"
"""Why a split is left out."""

_JPEG = {".jfif", ".jp2", ".jpeg", ".jpg"}
IMAGE_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".heif", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp", *_JPEG}
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "_success"}
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing|val)?)|(?P<test>test(?:ing)?)|(?P<val>val(?:id(?:ation)?)?|eval|dev|holdout))"
    r"(?:set|data|images|labels)?(?![a-z])"
)


def split_named(name: str) -> Split | None:
    """The split that a name says, as in train, Training Set, seg_train, TrainImages, val2017 and test-00000."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found = {match.lastgroup for match in _SPLIT_WORD.finditer(words)}
    return found.pop() if len(found) == 1 else None  # type: ignore[return-value]


def without_split(name: str) -> str:
    """What else the name says, if anything: that of train_march is march."""
    rest = _SPLIT_WORD.sub("", re.sub(r"-\d+-of-\d+.*", "", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower())
    return rest.strip(" _-.")


def is_clutter(name: str) -> bool:
    """What file managers and archivers leave behind."""
    return name.startswith(".") or name.casefold() in _CLUTTER


def is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def shown(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="replace")


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folder's subfolders and files, in natural order and without clutter."""
    folders, files, _ = _scan(folder)
    return folders, files


def _scan(folder: Path) -> tuple[list[Path], list[Path], list[Path]]:
    with os.scandir(folder) as scan:
        found = sorted((e for e in scan if not is_clutter(e.name)), key=lambda e: (natural_order(e.name), e.name))
    kinds: tuple[list[Path], list[Path], list[Path]] = [], [], []
    for entry in found:
        path = folder / entry.name
        probe = path if entry.is_symlink() else entry  # An entry raises on a link that leads round in a circle.
        kinds[0 if probe.is_dir() else 1 if probe.is_file() else 2].append(path)
    return kinds


@dataclass
class Folder:
    path: Path
    images: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    folders: list["Folder"] = field(default_factory=list)
    has_images: bool = False
    """At any depth."""

    @property
    def name(self) -> str:
        return shown(self.path.name)

    @property
    def with_images(self) -> list["Folder"]:
        return [folder for folder in self.folders if folder.has_images]

    def walk(self) -> Iterator["Folder"]:
        """This folder, and then every one within it."""
        yield self
        for folder in self.folders:
            yield from folder.walk()

    def all_images(self) -> list[Path]:
        return [image for folder in self.walk() for image in folder.images]


class Tree:
    """A folder, read once. What cannot be followed is in `skipped`."""

    def __init__(self, root: Path) -> None:
        self.path, self.skipped, self._files = root, list[Skipped](), 0
        self.root = self._read(root, ())

    def id_of(self, path: Path) -> str:
        return shown("/".join(path.parts[len(self.path.parts) :]))

    def skip(self, path: Path, reason: str) -> None:
        self.skipped.append(Skipped(path=self.id_of(path), reason=reason))

    def _read(self, path: Path, above: tuple[Path, ...]) -> Folder:
        folders, files, broken = _scan(path)
        if (count := self._files + len(files) + 1) > limits.MAX_FILES:
            raise source_error(f"{shown(self.path.name)} holds more than the limit of {limits.MAX_FILES:,} files.")
        folder, self._files, above = Folder(path), count, (*above, path.resolve())
        for file in files:
            (folder.images if is_image(file) else folder.others).append(file)
        for entry in broken:
            self.skip(entry, "a link to a file that is not there" if entry.is_symlink() else "not an ordinary file")
        for child in folders:
            if child.is_symlink() and any(one.is_relative_to(child.resolve()) for one in above):
                self.skip(child, "a link to a folder that it lies in")
            elif len(above) > limits.MAX_DEPTH:
                self.skip(child, f"more than {limits.MAX_DEPTH} folders deep")
            else:
                folder.folders.append(self._read(child, above))
        folder.has_images = bool(folder.images or folder.with_images)
        return folder


def files_in(path: Path, depth: int = limits.MAX_DEPTH, seen: set[Path] | None = None) -> Iterator[Path]:
    seen = set() if seen is None else seen
    if path.is_file():
        yield path
    elif depth and path.resolve() not in seen:
        seen.add(path.resolve())
        folders, files = entries(path)
        yield from files
        for folder in folders:
            yield from files_in(folder, depth - 1, seen)
