"""A table of ids and labels, as a person would save it."""

from pathlib import Path

from retentia.shared.data.dataset import fold, suffix_of
from retentia.shared.data.tables.cells import Sheet
from retentia.shared.data.tables.headers import LABEL_NAMES
from retentia.shared.data.tables.rows import TABLE_SUFFIXES, TEXT_SUFFIX
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions


def read_labels(file: Path) -> dict[str, str | None]:
    """The ids are in the column whose cells hold a slash. Rows with no label are passed over."""
    if suffix_of(file) not in {*TABLE_SUFFIXES, TEXT_SUFFIX} or not file.is_file():
        raise InputError("labels", f"{file.name} is no table. Give a CSV, JSONL, Parquet or Excel file.")
    sheet = Sheet(file, DataOptions())
    if any("/" in name or "\\" in name for name in sheet.names):  # It has no header.
        sheet = Sheet(file, DataOptions(header=False))
    columns = {fold(name): sheet.column(place) for place, name in enumerate(sheet.names)}
    paths = [name for name, cells in columns.items() if any(cells) and all({"/", "\\"} & {*c} for c in cells if c)]
    others = [name for name, cells in columns.items() if name not in paths[:1] and any(cells)]
    named = [name for name in others if name in LABEL_NAMES] or others
    if not paths or len(named) != 1:
        raise InputError("labels", f"{file.name} needs a column of ids, as in january/12.png, and one named label.")
    labels: dict[str, str | None] = {}
    for name, label in zip(columns[paths[0]], columns[named[0]], strict=True):
        if name and label and fold(labels.setdefault(name.replace("\\", "/"), label) or "") != fold(label):
            raise InputError("labels", f"{name} has two labels in {file.name}. Keep one.")
    return labels
