"""A table of ids and labels, as a person would save it."""

from collections.abc import Callable, Collection
from pathlib import Path

from retentia.shared.data.dataset import fold, suffix_of
from retentia.shared.data.tables.cells import Sheet
from retentia.shared.data.tables.headers import LABEL_NAMES
from retentia.shared.data.tables.rows import TABLE_SUFFIXES, TEXT_SUFFIX
from retentia.shared.errors import InputError
from retentia.shared.models.records import ANSWER_ID
from retentia.shared.spec.data import DataOptions

_TRUTH_NAMES = {"truth", "true label", "true_label", "actual"}


def read_labels(file: Path) -> dict[str, str | None]:
    """The ids are in the first column whose cells hold a slash. Rows with no label are passed over."""
    return {**_read(file, lambda cell: bool({"/", "\\"} & {*cell}), "ids, as in january/12.png")}


def read_true_labels(file: Path) -> dict[str, str]:
    """By the ids of answers. Beside the `label` that `predict` has written, the truth is in a column named so."""
    return _read(file, lambda cell: bool(ANSWER_ID.fullmatch(cell)), "answer ids", _TRUTH_NAMES)


def _read(file: Path, is_id: Callable[[str], bool], ids: str, first: Collection[str] = ()) -> dict[str, str]:
    if suffix_of(file) not in {*TABLE_SUFFIXES, TEXT_SUFFIX} or not file.is_file():
        raise InputError("labels", f"{file.name} is no table. Give a CSV, JSONL, Parquet or Excel file.")
    sheet = Sheet(file, DataOptions())
    if any(map(is_id, sheet.names)):  # It has no header.
        sheet = Sheet(file, DataOptions(header=False))
    columns = {fold(name): sheet.column(place) for place, name in enumerate(sheet.names)}
    paths = [name for name, cells in columns.items() if any(cells) and all(is_id(cell) for cell in cells if cell)]
    others = [name for name in columns if name not in paths[:1]]
    filled = [name for name in others if any(columns[name])]
    choices = ([name for name in among if name in names] for among, names in ((others, first), (filled, LABEL_NAMES)))
    named = next(filter(None, choices), filled)
    if not paths or len(named) != 1:
        raise InputError("labels", f"{file.name} needs a column of {ids}, and one named label that is filled in.")
    labels: dict[str, str] = {}
    for name, label in zip(columns[paths[0]], columns[named[0]], strict=True):
        if name and label and fold(labels.setdefault(name.replace("\\", "/"), label)) != fold(label):
            raise InputError("labels", f"{name} has two labels in {file.name}. Keep one.")
    return labels
