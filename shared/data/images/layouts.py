"""Which image of a folder belongs where: [train|test/][DOMAIN/][CLASS/]image, and labels that lie beside them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from retentia.shared.data.dataset import Reading, Skipped, fold, listed, source_error
from retentia.shared.data.images.annotations import Annotation, Annotations
from retentia.shared.data.tree import NEITHER_SET, NO_LABELS, Folder, Split, Tree, shown, split_named, without_split
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

NOT_LABELLED = {"unlabelled", "unlabeled"}
JUST_IMAGES = {"images", "image", "imgs", "img", "jpegimages"}
FROM_NAMES, MERGED = "The labels were guessed from the files' names", "The subfolders of"
"""How two of its warnings begin."""
_NUMBERED_NAME = re.compile(r"(.*[^\W\d_])[\s._-]*\(?\d+\)?")
_NO_CLASS = re.compile(r"_?(img|image|dsc[fn]?|pxl|p|photo|pic|picture|frame|scan|screenshot|gopr|dji|sample|file)")
_LAST_NUMBER = re.compile(r"[\s._-]*\(?\d+\)?$")
_VOC_MASKS = ("SegmentationClass", "SegmentationObject")
_NONE = Annotation()


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: Path
    label: str | None
    is_test: bool
    domain: str | None = None
    time: float | None = None
    """From a manifest. With none, the file's own date counts."""
    split: Split | None = None
    group: str | None = None


class Layout:
    """A folder's image `files`, training first; the `readings` that were chosen; and what `tree.skipped`."""

    def __init__(self, root: Path, options: DataOptions) -> None:
        self.tree, self._source = Tree(root), options.labels_from
        self.annotations = Annotations(self.tree, options)
        self.readings = list(self.annotations.readings)
        self.case_matters: set[str] = set()
        """Folded names of classes that are side by side in more than one spelling."""
        self._merged: list[str] = []
        by_domain = options.scenario == "domain" and not self.annotations.domains
        files = self._annotated(list(self._walk(_stepped_into(self.tree.root, at_root=True), by_domain, None, None)))
        if self._source == "none":
            files = [replace(file, label=None) for file in files]
        elif self._source == "names" or (self._source == "auto" and not any(file.label for file in files)):
            files = self._labelled_by_name(files)
        files = self._grouped(files, options.group) if options.group else files
        self.files = sorted(self._held_out(files), key=lambda file: file.is_test)
        for file in (file for folder in self.tree.root.walk() for file in folder.others):
            if file not in self.annotations.files:
                self.tree.skip(file, "not an image file")
        if self._merged and any(file.label in self._merged for file in self.files):
            text = f"{MERGED} {listed(list(dict.fromkeys(self._merged)))} were merged into those classes."
            self._add_reading(text, "subfolders", "Make each subfolder a class", warns=True)
        if all(file.is_test for file in self.files):
            layout = "DOMAIN/CLASS/image.png" if by_domain else "CLASS/image.png"
            raise source_error(f"found no training images in {shown(root.name)}. Lay them out as {layout}.")

    def _walk(self, folder: Folder, by_domain: bool, split: Split | None, domain: str | None) -> Iterator[ImageFile]:
        needs_domain, splits = by_domain and domain is None, {} if split else self._splits(folder)
        for image in folder.images:
            if needs_domain:
                self.tree.skip(image, "not in a task's folder")
            else:
                yield ImageFile(image, None, False, domain, split=split)
        spellings = Counter(fold(child.name) for child in folder.with_images)
        for child in folder.folders:
            if not child.has_images:
                if not any(file in self.annotations.files for one in child.walk() for file in one.others):
                    self.tree.skip(child.path, "a folder with no images")
            elif self.annotations.is_voc and child.name in _VOC_MASKS:
                self.tree.skip(child.path, "masks, and no samples")
            elif child.path in splits:
                yield from self._walk(_stepped_into(child), by_domain, splits[child.path], domain)
            elif splits:
                self.tree.skip(child.path, NEITHER_SET)
            elif needs_domain:
                yield from self._walk(_stepped_into(child), by_domain, split, child.name)
            else:
                self.case_matters |= {fold(child.name)} if spellings[fold(child.name)] > 1 else set()
                yield from (ImageFile(image, label, False, domain, split=split) for image, label in self._class(child))

    def _splits(self, folder: Folder) -> dict[Path, Split]:
        """Each split folder's role; empty if these folders are not splits."""
        children = [child for child in folder.with_images if fold(child.name) not in NOT_LABELLED]
        named = {child.path: kind for child in children if (kind := split_named(child.name))}
        # Among other classes, a folder named train that holds images itself is the class of railway trains.
        if len(named) < len(children) and not any(image in self.annotations.of for image in folder.all_images()):
            named = {child.path: named[child.path] for child in children if child.path in named and child.with_images}
        kinds, plain = set(named.values()), any(not without_split(path.name) for path in named)
        if "train" not in kinds or not (plain or len(kinds) > 1):  # steam_train beside freight_train are classes too.
            return {}
        if any(without_split(path.name) for path in named):
            roles = listed([f"{shown(path.name)} as {kind}" for path, kind in named.items()])
            self.readings.append(Reading(text=f"The folders were read as splits: {roles}.", corrects=True))
        return named | {child.path: "train" for child in folder.with_images if child not in children}

    def _class(self, folder: Folder) -> Iterator[tuple[Path, str | None]]:
        label = None if fold(folder.name) in NOT_LABELLED else folder.name
        if label and any(fold(child.name) not in JUST_IMAGES for child in folder.with_images):
            self._merged += [label] * (self._source == "auto")
        for inner in folder.walk():
            parts = [shown(part) for part in inner.path.relative_to(folder.path.parent).parts]
            own = "/".join(parts[:1] + [part for part in parts[1:] if fold(part) not in JUST_IMAGES])
            yield from ((image, label and (own if self._source == "subfolders" else label)) for image in inner.images)

    def _annotated(self, files: list[ImageFile]) -> list[ImageFile]:
        if not (annotations := self.annotations.of):
            return files
        given = ((file.label, annotations.get(file.path, _NONE).labels) for file in files)
        pairs = {(folder, *labels) for folder, labels in given if len(labels) == 1}
        folders, labels = ({pair[at] for pair in pairs} for at in (0, 1))
        sources, has_folders = listed(self.annotations.sources), len(folders - {None}) > 1
        # Class folders stand if the labels only repeat them, or were a mere guess.
        repeats = len(pairs) == len(folders) == len(labels)
        use_labels = bool(pairs) and (
            self._source == "annotations" or not has_folders or not (repeats or self.annotations.is_guess)
        )
        if use_labels and has_folders:
            self._add_reading(f"The labels are from {sources}.", "folders", "Go by the folders", corrects=True)
        elif use_labels:
            self._add_reading(f"The labels are from {sources}.", "none", "Read them with no labels", corrects=True)
        elif pairs and not repeats:
            text = f"The labels are the folders' names, and not those in {sources}."
            self._add_reading(text, "annotations", "Use those")
        covered = {file.path.parent for file in files if file.path in annotations} if use_labels else set()
        if unlisted := [
            self.tree.id_of(file.path) for file in files if file.path.parent in covered and file.path not in annotations
        ]:
            text = f"{len(unlisted):,} images are not in {sources}, and so have no label: {listed(unlisted, 10)}."
            self.readings.append(Reading(text=text, warns=True))
        if (use_labels or not has_folders) and (several := sum(len(one.labels) > 1 for one in annotations.values())):
            text = f"{several:,} images show more than one class, and so have no label."
            self.readings.append(Reading(text=text, warns=True))

        def annotated(file: ImageFile) -> ImageFile:
            one = annotations.get(file.path, _NONE)
            if file.path.parent in covered:
                file = replace(file, label=next(iter(one.labels)) if len(one.labels) == 1 else None)
            return replace(file, split=file.split or one.split, domain=file.domain or one.domain, time=one.time)

        return list(map(annotated, files))

    def _labelled_by_name(self, files: list[ImageFile]) -> list[ImageFile]:
        """Labels from names like cat_12.jpg. Unless asked for, nearly all must be named so, and not by a camera."""
        matches = [_NUMBERED_NAME.fullmatch(shown(file.path.stem)) for file in files]
        labels = [match and (None if _NO_CLASS.fullmatch(fold(match[1])) else match[1]) for match in matches]
        trained = [label for label, file in zip(labels, files, strict=True) if file.split in (None, "train")]
        classes = sorted({fold(label) for label in trained if label})
        if self._source == "auto":
            is_split = any(split_named(name) and not without_split(name) for name in classes)
            if is_split or not 2 <= len(classes) <= len(trained) / 3 or trained.count(None) > len(trained) / 10:
                return files
            text = f"{FROM_NAMES}: {listed(classes)}. data.labels_from=none ignores them."
            self._add_reading(text, "none", "Read them with no labels", warns=True, corrects=True)
        return [replace(file, label=label) for file, label in zip(files, labels, strict=True)]

    def _grouped(self, files: list[ImageFile], by: str) -> list[ImageFile]:
        """The files with their groups: from the manifest's column of that name, or else by folder or prefix."""
        groups = [self.annotations.of.get(file.path, _NONE).group for file in files]
        if not any(groups) and by == "folder":
            groups = [shown(file.path.parent.name) for file in files]
        elif not any(groups) and by == "prefix":
            groups = [_LAST_NUMBER.sub("", shown(file.path.stem)) or None for file in files]
        if not any(groups):
            raise InputError("data.group", f"{by!r} groups no image. Name a manifest's column, folder or prefix.")
        return [replace(file, group=group) for file, group in zip(files, groups, strict=True)]

    def _held_out(self, files: list[ImageFile]) -> Iterator[ImageFile]:
        """Each domain's test set is the first of test and val that can be scored. The other is left out."""
        is_labelled = any(file.label for file in files)
        usable: dict[str | None, set[Split | None]] = defaultdict(set)
        for file in (file for file in files if file.label or not is_labelled):
            usable[file.domain].add(file.split)
        left_out: Counter[tuple[Split, bool]] = Counter()
        can_train = any(file.split in (None, "train") for file in files)
        for file in files:
            if file.split in (None, "train") or not can_train:
                yield file
            elif file.split == next((kind for kind in ("test", "val") if kind in usable[file.domain]), None):
                yield replace(file, is_test=True)
            else:
                left_out[file.split or "test", file.split in usable[file.domain]] += 1
        for (kind, has_labels), count in left_out.items():
            why = NEITHER_SET if has_labels else NO_LABELS
            self.tree.skipped.append(Skipped(path=f"The {count:,} images of {kind}", reason=why))
            if not has_labels:
                text = f"The {kind} images have no labels, so they are left out and others are scored."
                self.readings.append(Reading(text=text, corrects=True))

    def _add_reading(self, text: str, other: str, title: str, **flags: bool) -> None:
        self.readings.append(Reading(text=text, other={"data.labels_from": other}, other_title=title, **flags))


def _stepped_into(folder: Folder, at_root: bool = False) -> Folder:
    """The folder within any that only wrap the images: as archives add one, and as in train/train."""
    while len(folder.with_images) == 1 and not folder.images:
        (child,) = folder.with_images
        is_one_class = bool(child.images) and fold(child.name) not in {*JUST_IMAGES, fold(folder.name)}
        if is_one_class and not (at_root and len(folder.folders) == 1):
            break
        folder = child
    return folder
