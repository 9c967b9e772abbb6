"""Files that hold one sample each, in a folder for each class."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from retentia.shared.data.dataset import (
    Dataset,
    Sample,
    Skipped,
    as_ids,
    fold,
    merged_spellings,
    number_groups,
    number_names,
    source_error,
    suffix_of,
)
from retentia.shared.data.images.layouts import NOT_LABELLED
from retentia.shared.data.tree import NEITHER_SET, Tree, shown, split_named, without_split
from retentia.shared.spec.data import DataOptions

_DOCUMENTS = {"readme", "license", "licence", "notice", "copying"}


class ClassFolders:
    """CLASS/FILE, perhaps within train and test, or within a folder for each domain. Loose files have no label."""

    def __init__(self, path: Path, suffixes: Collection[str], options: DataOptions) -> None:
        tree, self._options = Tree(path), options
        self.files: dict[str, Path] = {}
        """By id."""
        for file in (file for folder in tree.root.walk() for file in folder.images + folder.others):
            if suffix_of(file) in suffixes and fold(file.stem) not in _DOCUMENTS:
                self.files[tree.id_of(file)] = file
            else:
                tree.skip(file, "not a sample")
        self._skipped = tree.skipped
        if not self.files:
            raise source_error(f"there is no {' or '.join(suffixes)} file in {shown(path.name)}.")

    def dataset(self, samples: Sequence[Sample], x: Any, modality: str) -> Dataset:
        """`x` has those of the files' `samples` that could be read."""
        skipped = self._skipped + [Skipped(path=one.id, reason=one.error) for one in samples if one.error]
        ids = [one.id for one in samples if not one.error]
        folders = _unwrapped([PurePosixPath(name).parts[:-1] for name in ids])
        splits = [split_named(own[0]) if own and not without_split(own[0]) else None for own in folders]
        if "train" in splits:
            folders = [own[1:] if split else own for own, split in zip(folders, splits, strict=True)]
        scored = next((kind for kind in ("test", "val") if "train" in splits and kind in splits), None)
        kept = np.array([not scored or split in (None, "train", scored) for split in splits])
        skipped += [Skipped(path=ids[row], reason=NEITHER_SET) for row in np.flatnonzero(~kept)]
        domain, domains = None, list[str]()
        if self._options.scenario == "domain":
            domain, domains = number_names([own[0] if own else None for own in folders])
            folders = [own[1:] for own in folders]
        labels = [self._label(own) for own in folders]
        y, classes = number_names(labels)
        group = number_groups([PurePosixPath(name).parent.name for name in ids])
        return Dataset(
            x[kept],
            y[kept],
            classes,
            np.array([bool(scored) and split == scored for split in splits])[kept],
            domain=None if domain is None else domain[kept],
            domains=domains,
            skipped=skipped,
            names=as_ids(np.array(ids, object))[kept],
            readings=merged_spellings("Classes", labels),
            group=group[kept] if self._options.group == "folder" else None,
            modality=modality,
        )

    def _label(self, folders: tuple[str, ...]) -> str | None:
        if not folders or fold(folders[0]) in NOT_LABELLED or self._options.labels_from == "none":
            return None
        return "/".join(folders) if self._options.labels_from == "subfolders" else folders[0]


def _unwrapped(folders: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Each file's folders, less those that only wrap all of them. The last such one stays if it holds every file."""
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    wrappers = max(0, shared - all(len(own) == shared for own in folders))
    return [own[wrappers:] for own in folders]
