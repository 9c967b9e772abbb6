"""Which of a manifest's columns hold the label, the split, the domain and the time."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from retentia.shared.data.dataset import Column, Reading, fold, listed
from retentia.shared.data.images.exports import studio_labels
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
_OF_LABEL_STUDIO = {"annotation_id", "annotator", "id", "created_at", "updated_at", "lead_time", "agreement"}
_DOMAIN = re.compile(r"domain")
_TIME = re.compile(r"time|date|timestamp|datetime")


@dataclass
class Roles:
    """Each list has an entry for each row."""

    labels: list[set[str]]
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
    is_studio = {"annotation_id", "annotator"} <= left.keys()
    roles = Roles(
        [set()] * sheet.rows, [None] * sheet.rows, [None] * sheet.rows, [None] * sheet.rows, [None] * sheet.rows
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
        _take_labels(roles, *label, options)
    elif is_studio and not wants_none:  # The one column that is not its own has the answers, even of a single class.
        answers = {name: cells for name, cells in left.items() if name not in _OF_LABEL_STUDIO}
        if named := [name for name in answers if name == "choice" or len(answers) == 1]:
            _take_labels(roles, named[0], answers[named[0]], options)
        else:
            _guess_labels(roles, answers, sheet, options)
    elif left and not wants_none:
        _guess_labels(roles, left, sheet, options)
    return roles


def _take_labels(roles: Roles, name: str, cells: Cells, options: DataOptions) -> None:
    cells, roles.readings = label_cells(name, cells, options)
    labels = {cell: _labels_in(cell) for cell in dict.fromkeys(cells)}
    roles.labels, names = [labels[cell] for cell in cells], {fold(cell) for cell in labels if cell}
    tags = {cell: set(map(fold, re.split("[;|,]", cell))) for cell, own in labels.items() if cell and own == {cell}}
    if joined := [cell for cell, own in tags.items() if len(own) > 1 and own & names]:
        text = f"Cells of {name!r} hold several labels, and each such set was taken as a class: {listed(joined)}."
        roles.readings.append(Reading(text=text, warns=True))


def _labels_in(cell: str | None) -> set[str]:
    """Label Studio writes several choices, and any regions, as JSON."""
    if cell and cell.startswith(('{"', '[{"')):
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            return studio_labels(json.loads(cell))
    return {cell} if cell else set()


def _guess_labels(roles: Roles, columns: dict[str, Cells], sheet: Sheet, options: DataOptions) -> None:
    """A column for each class with a 1 in it, or else the first column that looks like classes."""
    if len(columns) > 1 and all(set(cells) <= {"0", "1", "0.0", "1.0"} for cells in columns.values()):
        roles.labels = [
            {name for name, cell in zip(columns, row, strict=True) if cell in ("1", "1.0")} - {"Unlabeled"}
            for row in zip(*columns.values(), strict=True)
        ]
        return
    likely = [name for name, cells in columns.items() if are_classes(number_categories(cells)[1], sheet.rows)]
    if likely:
        _take_labels(roles, likely[0], columns[likely[0]], options)
        roles.is_guess = True
    if len(likely) > 1:
        text = f"The labels were guessed to be the column {likely[0]!r} of {sheet.path.name}. data.label names another."
        roles.readings.append(
            Reading(text=text, warns=True, other={"data.label": likely[1]}, other_title=f"Use {likely[1]}")
        )
