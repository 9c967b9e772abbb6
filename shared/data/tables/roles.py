"""The columns that are no features: the label, the split, and the one that makes the tasks."""

import calendar
import re
from collections.abc import Callable

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Column, Indices, Reading, fold, listed
from retentia.shared.data.tables.columns import Values, interpret, number_categories, with_missing
from retentia.shared.data.tables.headers import LABEL_NAMES
from retentia.shared.data.tables.values import MISSING, parse_dates, parse_periods
from retentia.shared.data.tree import Split, split_named, without_split
from retentia.shared.errors import InputError, Remedy
from retentia.shared.spec.data import MAX_TASKS, DataOptions

NO_LABEL = "none"
SPLITS = "says which rows are for testing"
MAX_CLASSES = 1000
_MOST_NUMBERED_CLASSES = 20  # More different numbers than this are a measurement, unless the user says otherwise.
_CALENDAR = {
    name[:length].lower(): place
    for names in (calendar.month_name, calendar.day_name)
    for place, name in enumerate(names)
    for length in range(3, len(name) + 1)
}

Cells = list[str | None]


def guess_label(names: list[str], cells: Callable[[str], Cells]) -> tuple[str | None, list[Reading]]:
    """The label's column, if there is one, and what the user should know of the choice."""
    by_name = [name for name in names if fold(name) in LABEL_NAMES]
    last = (by_name or names)[-1]
    y, classes = number_categories(_with_unlabelled(cells(last)))
    numbered = not by_name and not any(character.isalpha() for character in "".join(classes[:100]))
    if not are_classes(classes, len(y)) or (numbered and len(classes) > _MOST_NUMBERED_CLASSES):
        text = (
            f"Read with no labels, since column {last!r} has {len(classes):,} different values in {len(y):,} rows. "
            "If a column holds classes, name it in data.label."
        )
        return None, [Reading(text=text, warns=True)]
    if by_name or fold(last) == "y":
        return last, []
    text = f"The label was guessed to be the last column, {last!r}. Name it in data.label to confirm that, or another."
    return last, [Reading(text=text, warns=True, other={"data.label": last}, other_title="That is right")]


def label_cells(name: str, cells: Cells, options: DataOptions) -> tuple[Cells, list[Reading]]:
    """Each row's label, or None. If the column is said to be a category, only an empty cell has none."""
    kinds = {fold(column).rpartition(": ")[2]: kind for column, kind in (options.columns or {}).items()}
    labels = cells if kinds.get(fold(name)) == "category" else _with_unlabelled(cells)
    present, readings = set(labels), []
    if kept := sorted(text for text in present if text and text.casefold() in MISSING):
        readings.append(Reading(text=f"Read as a class, and not as a missing label: {listed(kept)}.", corrects=True))
    if lost := sorted(text for text in set(cells) - present if text):
        other = {"data.columns": dict(options.columns or {}) | {name: "category"}}
        text = f"In the column {name!r}, {listed(lost)} means no label. If it is a class, make the column a category."
        readings.append(Reading(text=text, warns=True, other=other, other_title="It is a class"))
    return labels, readings


def _with_unlabelled(cells: Cells) -> Cells:
    """NA is a class among other codes like it, as for North America; and so is - beside +."""
    others = {text for text in with_missing(list(set(cells))) if text}
    classes = set()
    if all(re.fullmatch("[A-Z]{2,5}", text) for text in others) and 2 in map(len, others - {"NO", "OK"}):
        classes.add("NA")
    if "+" in (signs := "".join(others)) and not any(map(str.isalpha, signs)):
        classes |= {"-", "--"}
    return [cell if cell in classes else label for cell, label in zip(cells, with_missing(cells), strict=True)]


def read_labels(name: str, cells: Cells) -> tuple[Indices, list[str]]:
    y, classes = number_categories(cells)
    if not are_classes(classes, len(y)):
        raise InputError(
            "data.label",
            f"column {name!r} has {len(classes):,} different values in {len(y):,} rows. Name a column of classes, "
            f"or {NO_LABEL}.",
            choices=[Remedy(title="Use no labels", set={"data.label": NO_LABEL})],
        )
    return y, classes


def split_column(names: list[str], cells: Callable[[str], Cells]) -> tuple[str, list[Split | None]] | None:
    """The first of these columns that is named as one of splits and holds them, and each row's."""
    named = (name for name in names if re.search("split|set|usage|partition|valid", fold(name)))
    return next(((name, splits) for name in named if (splits := read_splits(name, cells(name)))), None)


def read_splits(name: str, cells: Cells) -> list[Split | None] | None:
    """Each row's, if the column holds nothing but the names of splits, or is fastai's is_valid."""
    texts = {text for text in cells if text}
    if fold(name) == "is_valid" and {fold(text) for text in texts} in ({"true", "false"}, {"1", "0"}):
        return ["val" if fold(cell or "") in ("true", "1") else "train" for cell in cells]
    kinds = {text: split_named(text) for text in texts} if len(texts) < 10 else {}
    if "train" not in kinds.values() or any(
        kind is None or (kind == "train" and without_split(text)) for text, kind in kinds.items()
    ):
        return None
    return [kinds.get(cell or "") for cell in cells]


def read_domains(name: str, cells: Cells, options: DataOptions) -> tuple[Indices, list[str]]:
    """Months, weekdays and dates come in the calendar's order, and anything else in that of its names."""
    codes, names = number_categories(_with_unlabelled(cells))
    if not 0 < len(names) <= MAX_TASKS:
        raise InputError(
            "data.task_column",
            f"column {name!r} has {len(names):,} different values, and the limit is {MAX_TASKS} tasks. "
            "For dates or numbers, use data.time_column.",
            choices=[Remedy(title="Make it the time column", set={"data.task_column": None, "data.time_column": name})],
        )
    in_calendar = [_CALENDAR.get(fold(text).rstrip(".")) for text in names]
    for places in (in_calendar, parse_dates(name, names, options), parse_periods(names)):
        if None not in places:
            # Sep and Sept are one month.
            _, first, rank = np.unique(np.array(places), return_index=True, return_inverse=True)
            return np.where(codes == UNLABELLED, UNLABELLED, rank[codes]), [names[code] for code in first]
    return codes, names


def read_times(name: str, cells: Cells, options: DataOptions) -> tuple[Column, Values]:
    texts = [text for text in dict.fromkeys(with_missing(cells)) if text]
    if texts and len(texts) <= 10_000 and None not in (periods := parse_periods(texts)):
        day_of = dict(zip(texts, periods, strict=True))
        return Column(name, "number", is_date=True), np.array([day_of.get(cell or "") for cell in cells], float)
    try:
        column, values = interpret(name, cells, "number", options)
    except InputError as error:
        if error.problems[0].field != "data.columns":
            raise
        values = None
    if values is None or np.isnan(values).all():
        raise InputError(
            "data.time_column",
            f"column {name!r} holds no dates or numbers. Use data.task_column.",
            choices=[Remedy(title="Make it the task column", set={"data.time_column": None, "data.task_column": name})],
        )
    return column, values


def are_classes(classes: list[str], rows: int) -> bool:
    return 2 <= len(classes) <= min(MAX_CLASSES, max(2, rows // 2))
