"""What every source is read into."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from retentia.shared.errors import InputError
from retentia.shared.spec.data import ColumnKind

Indices = NDArray[np.int64]
Ids = NDArray[Any]
"""Of NumPy's variable-width strings."""
Levels = tuple[float, float]
"""The values that stand for black and for white."""
Ranges = dict[bool, list[Levels]]
"""The levels of images of over 8 bits, narrowest first: integers under False, and floats under True."""
UNLABELLED = -1


class Skipped(BaseModel):
    path: str
    reason: str


class Reading(BaseModel):
    """A choice that was made in reading the data."""

    text: str
    warns: bool = False
    """It may well be wrong, and so is among a run's warnings too."""
    corrects: bool = False
    """The first release read such data in another way, and wrongly."""
    other: dict[str, Any] | None = None
    """The options that give the other reading, or that settle this one."""
    other_title: str | None = None


class Sample(NamedTuple):
    """One sample as it was read, or why it could not be."""

    id: str
    x: NDArray[Any] | None = None
    error: str | None = None
    where: str = ""
    """Its file or its row, in words."""
    line: tuple[str, int] | None = None
    """A row's file within the source, which is "" if it is the source; and its line there, from 1."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: ColumnKind
    categories: tuple[str, ...] = ()
    is_date: bool = False
    note: str | None = None
    """Why the column is ignored."""
    reading: str | None = None
    """How it was read, where that is not plain from its cells."""
    day_first: bool | None = None
    """The order of its dates, if one has shown it."""
    unit: str | None = None
    """That of its numbers, as in kg or %."""
    is_grouped: bool = False
    """Whether a model has seen thousands in it, and so takes a mark in 1,234 to group them."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[Column]

    @property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.kind in ("number", "category")]


@dataclass(frozen=True)
class Outline:
    """The facts of a source that are known without decoding or downloading it."""

    classes: int
    class_names: list[str] | None = None
    domains: int = 0
    tables: int = 0
    has_time: bool = False
    is_known: bool = True
    """False for a plug-in's source that does not say. What can be checked is then checked once it is read."""
    samples: int | None = None
    is_in_memory: bool = False
    """Whether small images are all held in memory, and not in a file."""
    modality: str = "images"

    def __post_init__(self) -> None:
        if self.tables:
            object.__setattr__(self, "modality", "tables")


@dataclass(frozen=True)
class Dataset:
    x: NDArray[Any]
    """The samples, as their modality keeps them: RGB images, N × size × size × 3; rows, each the table's number and
    then its features' values or category codes; texts, N × 1; or vectors. Large images are a `LargeImages`, which
    stands in for the array."""
    y: Indices
    classes: list[str]
    is_test: NDArray[np.bool_]
    """All false where the source has no test set of its own."""
    domain: Indices | None = None
    domains: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    time: NDArray[np.float64] | None = None
    time_column: Column | None = None
    """What `time` holds: dates, as days since 1970, or plain numbers."""
    notes: list[str] = field(default_factory=list)
    """Warnings: a source's own, and then those among `readings`."""
    names: Ids | None = None
    """What the source calls each sample, if more than its position: its path, or its row's key."""
    readings: list[Reading] = field(default_factory=list)
    group: Indices | None = None
    """A number that the samples of one patient, clip or customer share."""
    ranges: Ranges = field(default_factory=dict)
    """What its files of over 8 bits were scaled by."""
    modality: str = "images"
    columns: list[Column] = field(default_factory=list)
    """Where the samples are the cells of one column: what became of each column of that table."""

    def __post_init__(self) -> None:
        if self.tables:
            object.__setattr__(self, "modality", "tables")
        doubts = [reading.text for reading in self.readings if reading.warns]
        object.__setattr__(self, "notes", list(dict.fromkeys(self.notes + doubts)))

    @cached_property
    def ids(self) -> Ids:
        """Each sample's id, which does not depend on how the data is cut into tasks."""
        return as_ids(np.arange(len(self.y))) if self.names is None else self.names

    @property
    def outline(self) -> Outline:
        counts = len(self.domains), len(self.tables)
        return Outline(len(self.classes), self.classes, *counts, self.time is not None, modality=self.modality)

    def label(self, index: int) -> str:
        return class_name(self.classes, self.y[index])


def class_name(classes: list[str], label: int) -> str:
    return "unlabelled" if label == UNLABELLED else classes[label]


def as_ids(names: ArrayLike, prefix: str = "") -> Ids:
    return np.strings.add(prefix, np.asarray(names).astype(StringDType()))


def ids_by_split(train: int, test: int) -> Ids | None:
    """The ids of arrays that come as a training set and a test set: train/0 and so on."""
    return np.concatenate([as_ids(np.arange(train), "train/"), as_ids(np.arange(test), "test/")]) if test else None


def suffix_of(path: Path) -> str:
    """The file's suffix in lower case, with what comes before a .gz."""
    return "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else [path.suffix]).lower()


def listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def source_error(message: str) -> InputError:
    return InputError("data.source", message)


def fold(name: str) -> str:
    """Names that differ only in letter case, outer spaces or how accents are encoded are the same name."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def natural_order(name: str) -> list[str | int]:
    """Sorts 2 before 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d{1,18})", fold(name)))]


def number_names(names: list[str | None], case_matters: Collection[str] = ()) -> tuple[Indices, list[str]]:
    """Contiguous codes in natural order (UNLABELLED for None), and each code's name as first spelled.

    Spellings of one name share a code, unless its folded form is in `case_matters`.
    """
    groups = sorted(_spellings(names, case_matters).items(), key=lambda item: (natural_order(item[0]), item[0]))
    code_of = {None: UNLABELLED} | {name: code for code, (_, group) in enumerate(groups) for name in group}
    codes = np.array([code_of[name] for name in names], dtype=np.int64)
    return codes, [unicodedata.normalize("NFC", group[0].strip()) for _, group in groups]


def number_groups(names: list[str | None]) -> Indices:
    """A code for each name. A sample with none is a group of its own."""
    codes, known = number_names(names)
    return np.where(codes == UNLABELLED, len(known) + np.arange(len(codes)), codes)


def merged_spellings(subject: str, names: Iterable[str | None], case_matters: Collection[str] = ()) -> list[Reading]:
    merged = [" = ".join(group[:4]) for group in _spellings(names, case_matters).values() if len(group) > 1]
    return [Reading(text=f"{subject} that are spelled alike were merged: {listed(merged, 10)}.")] if merged else []


def place_of(name: str, names: list[str]) -> int | None:
    """The position of that very spelling among `names`, or else of the only one like it."""
    alike = [place for place, other in enumerate(names) if fold(other) == fold(name)]
    return names.index(name) if name in names else alike[0] if len(alike) == 1 else None


def _spellings(names: Iterable[str | None], case_matters: Collection[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in (name for name in dict.fromkeys(names) if name is not None):
        key = fold(name)
        groups.setdefault(unicodedata.normalize("NFC", name) if key in case_matters else key, []).append(name)
    return groups
