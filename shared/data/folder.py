"""Folders of images: [train|test/][DOMAIN/]CLASS/image."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retentia.shared.data.dataset import Dataset, Outline, Skipped, fold, natural_order, number_names, source_error
from retentia.shared.data.images import IMAGE_SUFFIXES, Report, decode_all
from retentia.shared.spec.data import DataOptions

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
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
        if len(folders) != 1 or any(map(_is_image, files)) or folders[0].is_symlink():
            return folder
        folder = folders[0]


def outline_folder(folder: Path, options: DataOptions) -> Outline:
    files = _Listing(folder, options.scenario == "domain").files
    classes = number_names([file.label for file in files])[1]
    return Outline(len(classes), classes, domains=len(number_names([file.domain for file in files])[1]))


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
    return Dataset(x, y, classes, is_test, domain if domains else None, domains, skipped=skipped + failed)


def _is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def _shown(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="replace")


class _Listing:
    """Which image belongs where, training images first."""

    def __init__(self, root: Path, by_domain: bool) -> None:
        self._root = root
        self.skipped: list[Skipped] = []
        self.files = sorted(self._walk(unwrap(root), by_domain), key=lambda file: file.is_test)
        if all(file.is_test for file in self.files):
            layout = "DOMAIN/CLASS/image.png" if by_domain else "CLASS/image.png"
            raise source_error(f"found no training images in {_shown(root.name)}. Lay them out as {layout}.")

    def _walk(
        self, folder: Path, by_domain: bool, is_test: bool | None = None, domain: str | None = None
    ) -> Iterator[ImageFile]:
        folders, files = entries(folder)
        for file in files:
            self._skip(file, "not in a class folder" if _is_image(file) else "not an image file")
        if is_test is None and (splits := self._splits(folders)):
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
                label = _shown(child.name)
                yield from (ImageFile(image, label, bool(is_test), domain) for image in images)

    def _splits(self, folders: list[Path]) -> dict[Path, bool]:
        """Whether each split folder is the test set; empty if these folders are not splits."""
        by_name = {fold(folder.name): folder for folder in folders}
        # A folder named train that holds images itself is the class of railway trains.
        with_classes = {
            name: by_name[name] for name in _TRAIN + _HELD_OUT if name in by_name and entries(by_name[name])[0]
        }
        train = next((with_classes[name] for name in _TRAIN if name in with_classes), None)
        if train is None:
            return {}
        test = next((with_classes[name] for name in _HELD_OUT if name in with_classes), None)
        for other in folders:
            if other not in (train, test):
                self._skip(other, "neither the training set nor the test set")
        return {train: False} | ({test: True} if test else {})

    def _images(self, folder: Path) -> Iterator[Path]:
        folders, files = entries(folder)
        for file in files:
            if _is_image(file):
                yield file
            else:
                self._skip(file, "not an image file")
        for child in folders:
            if child.is_symlink():
                self._skip(child, "a link to a folder, inside a class")
            else:
                yield from self._images(child)

    def _skip(self, path: Path, reason: str) -> None:
        self.skipped.append(Skipped(path=_shown(path.relative_to(self._root)), reason=reason))
