"""Options that say which data to read and how to cut it into tasks."""

from typing import Annotated, Literal

from pydantic import Field

from retentia.shared.spec.base import MAX_COUNT, Options

ColumnKind = Literal["number", "category", "label", "ignored"]
Encoding = Literal[
    "utf-8",
    "utf-16",
    "windows-1250",
    "windows-1251",
    "windows-1252",
    "latin-1",
    "mac-roman",
    "cp932",
    "gb18030",
    "cp949",
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class DataOptions(Options):
    source: str = Field("rotated-digits", min_length=1, max_length=1000, pattern=r"^[^\x00]+$")
    """A built-in data set, or the path of a folder of class folders, an .npz file, a table or a folder of tables."""
    scenario: Literal["auto", "class", "domain", "rotation"] = "auto"
    """What is new in each task: its classes, its domain (a subfolder, a file or a column's value) or the angle of its
    images. auto takes domains where the source has its own, and classes otherwise."""
    tasks: int = Field(5, ge=1, le=100)
    """How many tasks to learn, one after another."""
    class_order: list[str] | None = Field(None, min_length=1)
    """Class names in the order in which they arrive; the rest are left out. Empty means label order."""
    class_seed: Seed | None = None
    """Shuffles the order of the classes with this seed."""
    rotation: float = Field(40, ge=-180, le=180)
    """Degrees between one task's images and the next's, for rotated-digits and the rotation scenario."""
    per_class: int | None = Field(None, ge=1, le=MAX_COUNT)
    """Keeps at most this many training samples of each class in each task, for few-shot runs. Empty keeps all."""
    test_per_class: int | None = Field(None, ge=1, le=MAX_COUNT)
    """Keeps at most this many test samples of each class in each task. Empty keeps all."""
    test_fraction: float = Field(0.2, gt=0, le=0.9)
    """The share of each class held out for testing, where the source has no test set."""
    validation: float = Field(0, ge=0, le=0.9)
    """Above 0, this share of the training samples is held out and scored in place of the test set. Tune with it."""
    seed: Seed = 0
    """Seeds the splits and the subsampling, so that runs with different seeds see the same data."""
    size: int = Field(32, ge=8, le=512)
    """Images are scaled and centre-cropped to this many pixels a side."""
    label: str | None = None
    """Tables: the column to predict. Empty means the last one."""
    task_column: str | None = None
    """Tables: makes a task of each value of this column."""
    columns: dict[str, Literal["number", "category", "ignored"]] | None = None
    """Tables: overrides the types of columns, as in {"Region": "category", "Notes": "ignored"}."""
    separator: str | None = Field(None, min_length=1, max_length=2)
    """Text tables: the character between cells. Empty detects it."""
    decimal: Literal[".", ","] | None = None
    """Tables: the decimal mark; the other mark then groups thousands. Empty means a point, and stops at any doubt."""
    day_first: bool | None = None
    """Tables: whether 01/02/2024 is in February. Empty stops at any doubt."""
    encoding: Encoding = "utf-8"
    """Text tables: the file's encoding. Excel's plain CSV is windows-1252 in Western Europe and the Americas."""
    header: bool | None = None
    """Text tables: whether the first row names the columns. Empty detects it."""
