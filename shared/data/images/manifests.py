"""Which of a manifest's columns hold the label, the split, the domain and the time."""

import re
from dataclasses import dataclass, field

from retentia.shared.data.dataset import Column, Reading, fold
from retentia.shared.data.tables.cells import Sheet
from retentia.shared.data.tables.columns import number_categories
from retentia.shared.data.tables.roles import (
    NO_LABEL,
    Cells,
    are_classes,
    label_cells,
    read_domains,
    read_splits,
    read_times,
)
from retentia.shared.data.tree import Split
from retentia.shared.errors import InputError, suggest
from retentia.shared.spec.data import DataOptions

_LABEL = re.compile(r"(fine_|class_?)?labels?|class(es)?([ _]?name)?|target|category")
_DOMAIN = re.compile(r"domain")
_TIME = re.compile(r"time|date|timestamp|datetime")


@dataclass
class Roles:
    """Each list has an entry for each row."""

    labels: Cells
    splits: list[Split | None]
    domains: Cells
    times: list[float | None]
    groups: Cells
    domain_order: list[str] = field(default_factory=list)
    time_column: Column | None = None
    is_guess: bool = False
    readings: list[Reading] = field(default_factory=list)


def roles_of(sheet: Sheet, file_column: int, options: DataOptions) -> Roles:
    left = {
        name: sheet.column(at) for at, name in enumerate(sheet.names) if at != file_column and name not in sheet.unnamed
    }
    roles = Roles(
        [None] * sheet.rows, [None] * sheet.rows, [None] * sheet.rows, [None] * sheet.rows, [None] * sheet.rows
    )

    def take(given: str | None, usual: re.Pattern[str], option: str) -> tuple[str, Cells] | None:
        name = next(
            (name for name in left if (fold(name) == fold(given) if given else usual.fullmatch(fold(name)))), None
        )
        if given and name is None:
            raise InputError(option, f"{sheet.path.name} has no column {given!r}.{suggest(given, left, cutoff=0)}")
        return None if name is None else (name, left.pop(name))

    wants_none = fold(options.label or "") == NO_LABEL and NO_LABEL not in map(fold, left)
    label = None if wants_none else take(options.label, _LABEL, "data.label")
    if group := next((name for name in left if fold(name) == fold(options.group or "")), None):
        roles.groups = left[group] if fold(group) == fold(options.task_column or "") else left.pop(group)
    if column := take(options.task_column, _DOMAIN, "data.task_column"):
        codes, roles.domain_order = read_domains(*column, options)
        roles.domains = [roles.domain_order[code] if code >= 0 else None for code in codes]
    if column := take(options.time_column, _TIME, "data.time_column"):
        try:
            roles.time_column, times = read_times(*column, options)
            roles.times = times.tolist()
        except InputError:
            if options.time_column or options.scenario == "time":
                raise
    for name, cells in left.items():
        if splits := read_splits(name, cells):
            roles.splits = splits
            del left[name]
            break
    if label:
        roles.labels, roles.readings = label_cells(*label, options)
    elif left and not wants_none:
        _guess_labels(roles, left, sheet, options)
    return roles


def _guess_labels(roles: Roles, columns: dict[str, Cells], sheet: Sheet, options: DataOptions) -> None:
    """A column for each class with a 1 in it, or else the first column that looks like classes."""
    if len(columns) > 1 and all(set(cells) <= {"0", "1", "0.0", "1.0"} for cells in columns.values()):
        rows = (
            [name for name, cell in zip(columns, row, strict=True) if cell in ("1", "1.0")]
            for row in zip(*columns.values(), strict=True)
        )
        roles.labels = [names[0] if len(names) == 1 else None for names in rows]
        return
    likely = [name for name, cells in columns.items() if are_classes(number_categories(cells)[1], sheet.rows)]
    if likely:
        roles.labels, roles.readings = label_cells(likely[0], columns[likely[0]], options)
        roles.is_guess = True
    if len(likely) > 1:
        text = f"The labels were guessed to be the column {likely[0]!r} of {sheet.path.name}. data.label names another."
        roles.readings.append(
            Reading(text=text, warns=True, other={"data.label": likely[1]}, other_title=f"Use {likely[1]}")
        )
