"""Folders of images: [train|test/][DOMAIN/][CLASS/]image."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from retentia.shared.data.dataset import (
    Column,
    Dataset,
    Outline,
    Skipped,
    as_ids,
    fold,
    natural_order,
    number_names,
    source_error,
)
from retentia.shared.data.images import IMAGE_SUFFIXES, Report, decode_all
from retentia.shared.data.limits import MAX_DEPTH, MAX_FILES
from retentia.shared.spec.data import DataOptions

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_UNLABELLED = {"unlabelled", "unlabeled"}
_TRAIN = ("train", "training")
_HELD_OUT = ("test", "testing", "val", "valid", "validation")  # The first that has classes is the test set.


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: Path
    label: str | None
    is_test: bool
    domain: str | None = None


def is_clutter(name: str) -> bool:
    """What file managers and archivers leave behind."""
    return name.startswith(".") or name.casefold() in _CLUTTER


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folder's subfolders and files, in natural order and without clutter."""
    with os.scandir(folder) as scan:
        found = sorted((e for e in scan if not is_clutter(e.name)), key=lambda e: (natural_order(e.name), e.name))
    return [folder / e.name for e in found if e.is_dir()], [folder / e.name for e in found if e.is_file()]


def unwrap(folder: Path) -> Path:
    """Steps into the single folder that an archive tends to wrap around its content."""
    while True:
        folders, files = entries(folder)
        if len(folders) != 1 or any(map(is_image, files)) or folders[0].is_symlink():
            return folder
        folder = folders[0]


def outline_folder(folder: Path, options: DataOptions) -> Outline:
    files = _Listing(folder, options.scenario == "domain").files
    classes = number_names([file.label for file in files])[1]
    return Outline(len(classes), classes, domains=len(number_names([file.domain for file in files])[1]), has_time=True)


def read_folder(folder: Path, options: DataOptions, cache: Path, report: Report) -> Dataset:
    listing = _Listing(folder, options.scenario == "domain")
    return read_files(folder, listing.files, listing.skipped, options.size, cache, report)


def read_files(
    root: Path,
    files: list[ImageFile],
    skipped: list[Skipped],
    size: int,
    cache: Path,
    report: Report,
    class_order: list[str] | None = None,
) -> Dataset:
    """Classes are numbered in the order of their names, unless the source has an order of its own."""
    x, failures = decode_all([file.path for file in files], size, cache, report)
    if not len(x):
        raise source_error(f"none of the images in {root.name} can be read. The first is {failures[0]}.")
    failed = [Skipped(path=_shown(files[at].path.relative_to(root)), reason=why) for at, why in failures.items()]
    files = [file for position, file in enumerate(files) if position not in failures]
    y, classes = number_names([file.label for file in files])
    if class_order:
        y, classes = np.array([class_order.index(name) for name in classes])[y], class_order
    domain, domains = number_names([file.domain for file in files])
    is_test = np.array([file.is_test for file in files])
    days = np.array([file.path.stat().st_mtime / 86_400 for file in files])
    modified = Column("modified", "number", is_date=True)
    paths = as_ids(np.array([_shown(file.path.relative_to(root).as_posix()) for file in files], object))
    return Dataset(
        x, y, classes, is_test, domain if domains else None, domains, [], skipped + failed, days, modified, names=paths
    )


def is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def _shown(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="replace")


class _Listing:
    """Which image belongs where, training images first."""

    def __init__(self, root: Path, by_domain: bool) -> None:
        self._root = root
        self.skipped: list[Skipped] = []
        self.files = sorted(islice(self._walk(unwrap(root), by_domain), MAX_FILES + 1), key=lambda file: file.is_test)
        if len(self.files) > MAX_FILES:
            raise source_error(f"{_shown(root.name)} holds more than the limit of {MAX_FILES:,} images.")
        if all(file.is_test for file in self.files):
            layout = "DOMAIN/CLASS/image.png" if by_domain else "CLASS/image.png"
            raise source_error(f"found no training images in {_shown(root.name)}. Lay them out as {layout}.")

    def _walk(
        self, folder: Path, by_domain: bool, is_test: bool | None = None, domain: str | None = None
    ) -> Iterator[ImageFile]:
        folders, files = entries(folder)
        splits = self._splits(folders) if is_test is None else {}
        for file in files:
            if not is_image(file):
                self._skip(file, "not an image file")
            elif by_domain and domain is None:
                self._skip(file, "not in a task's folder")
            else:
                yield ImageFile(file, None, bool(is_test), domain)
        if splits:
            for split, holds_test in splits.items():
                yield from self._walk(split, by_domain, holds_test, domain)
        elif by_domain and domain is None:
            for child in folders:
                yield from self._walk(child, by_domain, is_test, _shown(child.name))
        else:
            for child in folders:
                images = list(self._images(child))
                if not images:
                    self._skip(child, "a class folder with no images")
                label = None if fold(child.name) in _UNLABELLED else _shown(child.name)
                yield from (ImageFile(image, label, bool(is_test), domain) for image in images)

    def _splits(self, folders: list[Path]) -> dict[Path, bool]:
        """Whether each split folder is the test set; empty if these folders are not splits."""
        by_name = {fold(folder.name): folder for folder in folders}
        # Among other classes, a folder named train that holds images itself is the class of railway trains.
        only_splits = by_name.keys() <= {*_TRAIN, *_HELD_OUT}
        with_classes = {
            name: by_name[name]
            for name in _TRAIN + _HELD_OUT
            if name in by_name and (only_splits or entries(by_name[name])[0])
        }
        train = next((with_classes[name] for name in _TRAIN if name in with_classes), None)
        if train is None:
            return {}
        test = next((with_classes[name] for name in _HELD_OUT if name in with_classes), None)
        splits = {train: False} | ({test: True} if test else {})
        for other in folders:
            if fold(other.name) in _UNLABELLED:
                splits[other] = False
            elif other not in splits:
                self._skip(other, "neither the training set nor the test set")
        return splits

    def _images(self, folder: Path) -> Iterator[Path]:
        folders, files = entries(folder)
        for file in files:
            if is_image(file):
                yield file
            else:
                self._skip(file, "not an image file")
        for child in folders:
            if child.is_symlink():
                self._skip(child, "a link to a folder, inside a class")
            elif len(child.parts) - len(self._root.parts) > MAX_DEPTH:
                self._skip(child, f"more than {MAX_DEPTH} folders deep")
            else:
                yield from self._images(child)

    def _skip(self, path: Path, reason: str) -> None:
        self.skipped.append(Skipped(path=_shown(path.relative_to(self._root)), reason=reason))
