"""The columns that are no features: the label, and the one that makes the tasks."""

import calendar
from collections.abc import Callable

import numpy as np

from retentia.shared.data.columns import Values, interpret, known, number_categories
from retentia.shared.data.dataset import Column, Indices, fold
from retentia.shared.data.values import parse_dates
from retentia.shared.errors import InputError
from retentia.shared.spec.data import MAX_TASKS, DataOptions

NO_LABEL = "none"
MAX_CLASSES = 1000
_LABEL_NAMES = ("label", "class", "target")
_MOST_NUMBERED_CLASSES = 20  # More different numbers than this are a measurement, unless the user says otherwise.
_CALENDAR = {
    name.lower(): place
    for names in (calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr)
    for place, name in enumerate(names)
}

Cells = list[str | None]


def guess_label(names: list[str], cells: Callable[[str], Cells]) -> tuple[str | None, list[str]]:
    """The label's column, or None and a note that says why."""
    by_name = [name for name in names if fold(name) in _LABEL_NAMES]
    last = (by_name or names)[-1]
    y, classes = number_categories(known(cells(last)))
    numbered = not by_name and not any(character.isalpha() for character in "".join(classes[:100]))
    if _are_classes(classes, len(y)) and not (numbered and len(classes) > _MOST_NUMBERED_CLASSES):
        return last, []
    return None, [
        f"Read with no labels, since column {last!r} has {len(classes):,} different values in {len(y):,} rows. "
        "If a column holds classes, name it in data.label."
    ]


def read_labels(name: str, cells: Cells) -> tuple[Indices, list[str]]:
    y, classes = number_categories(known(cells))
    if not _are_classes(classes, len(y)):
        raise InputError(
            "data.label",
            f"column {name!r} has {len(classes):,} different values in {len(y):,} rows. Name a column of classes, "
            f"or {NO_LABEL}.",
        )
    return y, classes


def read_domains(name: str, cells: Cells, options: DataOptions) -> tuple[Indices, list[str]]:
    """Months, weekdays and dates come in the calendar's order, and anything else in that of its names."""
    codes, names = number_categories([cell or "(missing)" for cell in cells])
    if len(names) > MAX_TASKS:
        raise InputError(
            "data.task_column",
            f"column {name!r} has {len(names):,} different values, and the limit is {MAX_TASKS} tasks. "
            "For dates or numbers, use data.time_column.",
        )
    for places in ([_CALENDAR.get(fold(text)) for text in names], parse_dates(name, names, options)):
        if None not in places:
            order = np.argsort(np.array(places), kind="stable")
            return np.argsort(order)[codes], [names[code] for code in order]
    return codes, names


def read_times(name: str, cells: Cells, options: DataOptions) -> tuple[Column, Values]:
    try:
        column, values = interpret(name, cells, "number", options)
    except InputError as error:
        if error.problems[0].field != "data.columns":
            raise
        values = None
    if values is None or np.isnan(values).all():
        raise InputError("data.time_column", f"column {name!r} holds no dates or numbers. Use data.task_column.")
    return column, values


def _are_classes(classes: list[str], rows: int) -> bool:
    return 2 <= len(classes) <= min(MAX_CLASSES, max(2, rows // 2))
