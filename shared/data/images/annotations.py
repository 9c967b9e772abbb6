"""Labels that lie beside the images: in a manifest, in a labelling tool's export, or in YOLO's text files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import yaml

from retentia.shared.data.dataset import Column, Reading, Skipped, fold, suffix_of
from retentia.shared.data.images.exports import may_be_export, read_export
from retentia.shared.data.images.manifests import Roles, roles_of
from retentia.shared.data.tables.cells import Sheet
from retentia.shared.data.tables.rows import TABLE_SUFFIXES
from retentia.shared.data.tree import Split, Tree, is_image, shown, split_named
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

_MANIFEST_NAME = re.compile(r"label|annotation|metadata|manifest|class", re.IGNORECASE)
_FILE_COLUMN = re.compile(r"file|image|img|path|name|(?<![a-z])id$", re.IGNORECASE)
_YOLO_LINE = re.compile(r"(\d+)(?:\.0*)?(?:[ \t]+-?[\d.]+(?:e-?\d+)?){4,}")
_MOST_CANDIDATES = 50  # Any more such files are one to an image, and so no manifests.
_UPLOADED = re.compile(r"(?<=[/\\])[0-9a-f]{8}-(?=[^/\\]+$)")  # What Label Studio puts before an upload's name.
_VOC = "Pascal VOC's files"


@dataclass
class Annotation:
    labels: set[str] = field(default_factory=set)
    split: Split | None = None
    domain: str | None = None
    time: float | None = None
    group: str | None = None


class Annotations:
    """The labels that lie beside a folder's images. `of` has them by image, and `files` are those that held them."""

    def __init__(self, tree: Tree, options: DataOptions) -> None:
        self.of: dict[Path, Annotation] = defaultdict(Annotation)
        self.files: set[Path] = set()
        self.sources: list[str] = []
        self.readings: list[Reading] = []
        self.time_column: Column | None = None
        self.domains: list[str] = []
        self.is_voc = False
        self.is_guess = False
        """Whether the labels' column was taken for want of one that is named as such."""
        self._tree, self._options, self._images = tree, options, tree.root.all_images()
        others = [file for folder in tree.root.walk() for file in folder.others]
        if not others or options.labels_from in ("folders", "subfolders", "names"):
            return
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for image in self._images:
            for key in {fold(shown(image.name)), fold(shown(image.stem))}:
                self._by_name[key].append(image)
        self._read_yolo(others)
        self._read_exports([file for file in others if may_be_export(file) and file not in self.files])
        self.is_voc = _VOC in self.sources
        found = [file for file in others if _may_be_manifest(file) and file not in self.files]
        if self.is_voc:  # Its other lists say, for each class, whether an image has it.
            found = [file for file in found if "ImageSets" not in file.parts or file.stem in ("train", "val", "test")]
        for file in found if len(found) <= _MOST_CANDIDATES else filter(_is_named_manifest, found):
            self._read_manifest(file)

    def _find(self, text: str | None, listed_in: Path) -> Path | None:
        """The image of this path; or of this address, as Label Studio has it."""
        if (image := self._at_path(text, listed_in)) or not text or "/" not in text:
            return image
        path = unquote(text.partition("?d=")[2] or text.partition("?")[0])
        return self._at_path(path, listed_in) or self._at_path(_UPLOADED.sub("", path), listed_in)

    def _at_path(self, text: str | None, listed_in: Path) -> Path | None:
        """The image that has most of this path's end. Among equals: of the file's own split, or else nearest to it."""
        parts = [fold(part) for part in PureWindowsPath(text or "").parts]
        candidates = self._by_name.get(parts[-1], []) if parts else []
        if len(candidates) < 2 or len(candidates) > 1000:
            exact = listed_in.parent.joinpath(*PureWindowsPath(text or "").parts)
            return candidates[0] if len(candidates) == 1 else exact if exact in candidates else None

        def nearness(image: Path) -> tuple[int, bool, int]:
            folders = [fold(part) for part in image.parts[len(self._tree.path.parts) : -1]]
            shared_end = _shared_start(folders[::-1], parts[-2::-1])
            same_split = split_named(listed_in.stem) in set(map(split_named, folders)) - {None}
            return shared_end, same_split, _shared_start(image.parts, listed_in.parts)

        first, second = sorted(candidates, key=nearness, reverse=True)[:2]
        return first if nearness(first) > nearness(second) else None

    def _read_manifest(self, file: Path) -> None:
        try:
            sheet = Sheet(file, self._options)
        except InputError:
            if _is_named_manifest(file) and file.suffix.lower() != ".txt":
                raise
            return
        if (position := self._file_column(sheet)) is None:
            return
        roles: Roles = roles_of(sheet, position, self._options)
        own_split = split_named(file.stem)
        for row, text in enumerate(sheet.column(position)):
            if (image := self._find(text, file)) is None:
                sheet.skip(int(sheet.lines[row]), f"there is no image {text!s:.100}, or more than one")
                continue
            entry = self.of[image]
            entry.labels |= roles.labels[row]
            entry.group = roles.groups[row]
            entry.split, entry.domain, entry.time = roles.splits[row] or own_split, roles.domains[row], roles.times[row]
        self.time_column, self.is_guess = roles.time_column or self.time_column, self.is_guess or roles.is_guess
        self.domains = list(dict.fromkeys([*self.domains, *roles.domain_order]))
        self.readings += roles.readings
        self._tree.skipped += sheet.skipped
        self._note(file)

    def _file_column(self, sheet: Sheet) -> int | None:
        """The column that names the most images. Bare numbers could name some by chance, and so must name half."""
        best, most = None, (False, 0)
        for position, name in enumerate(sheet.names[:50]):
            cells = [cell for cell in sheet.column(position)[:200] if cell]
            is_plain = bool(_FILE_COLUMN.search(name)) or any(is_image(Path(cell)) for cell in cells)
            found = len({self._find(cell, sheet.path) for cell in cells} - {None})
            if found >= (1 if is_plain else max(2, min(200, len(self._images)) / 2)) and (is_plain, found) > most:
                best, most = position, (is_plain, found)
        return best

    def _read_exports(self, files: list[Path]) -> None:
        """Pascal VOC has a file for each image, named after it. The name within may be from before it was renamed."""
        wholes = [file for file in files if file.suffix.lower() == ".json"]
        passed_over = {file for file in wholes if len(wholes) > _MOST_CANDIDATES and not _is_named_manifest(file)}
        for file in (file for file in files if file not in passed_over):
            entries = read_export(file)
            is_own = len(entries) == 1 and file.suffix.lower() == ".xml"
            for entry in entries:
                image = self._find(entry.image, file)
                if is_own and not (image and fold(image.stem) == fold(file.stem)):
                    image = self._find(file.stem, file) or image
                if image:
                    self.of[image].labels |= entry.labels
                    self.of[image].split = entry.split
                else:
                    missing = f"{shown(file.name)}: {entry.image:.100}"
                    self._tree.skipped.append(Skipped(path=missing, reason="there is no such image"))
            if entries:
                self._note(file, _VOC if is_own else None)

    def _read_yolo(self, others: list[Path]) -> None:
        texts, names = {file for file in others if file.suffix == ".txt"}, None
        for image in self._images if texts else []:
            for file in (file for file in _yolo_files(image) if file in texts):
                filled = filter(None, map(str.strip, file.read_text("latin-1").splitlines()))
                lines = list(map(_YOLO_LINE.fullmatch, filled))
                if all(lines):
                    names = self._yolo_names(others) if names is None else names
                    self.of[image].labels |= {names.get(int(line[1]), line[1]) for line in lines if line}
                    self.files.add(file)
        if names is not None:
            self.sources.append("YOLO's label files")

    def _yolo_names(self, others: list[Path]) -> dict[int, str]:
        for file in others:
            names: Any = None
            with suppress(yaml.YAMLError, UnicodeError, AttributeError, ValueError, RecursionError):
                if file.suffix.lower() in (".yaml", ".yml"):
                    names = yaml.safe_load(file.read_bytes()).get("names")
                elif file.suffix == ".names" or file.name.lower() == "classes.txt":
                    names = file.read_text(self._options.encoding.replace("utf-8", "utf-8-sig")).splitlines()
                if isinstance(names, list | dict):
                    numbered = enumerate(names) if isinstance(names, list) else names.items()
                    self.files.add(file)
                    return {int(number): str(name) for number, name in numbered if isinstance(name, str | int)}
        return {}

    def _note(self, file: Path, source: str | None = None) -> None:
        self.files.add(file)
        if (source := source or self._tree.id_of(file)) not in self.sources:
            self.sources.append(source)


def _shared_start(a: Sequence[str], b: Sequence[str]) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _yolo_files(image: Path) -> Iterator[Path]:
    """Beside it, or in the same place under a folder `labels`."""
    yield (beside := image.with_suffix(".txt"))
    for at in (at for at, part in enumerate(beside.parts) if part.lower() == "images"):
        yield Path(*beside.parts[:at], "labels", *beside.parts[at + 1 :])


def _is_named_manifest(file: Path) -> bool:
    return bool(_MANIFEST_NAME.search(file.stem) or split_named(file.stem))


def _may_be_manifest(file: Path) -> bool:
    return suffix_of(file) in TABLE_SUFFIXES or (file.suffix.lower() == ".txt" and _is_named_manifest(file))
