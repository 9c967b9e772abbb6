"""One table or a folder of them, as a data set. Files with the same columns are parts of one table."""

from pathlib import Path

import numpy as np

from retentia.shared.data.cells import TABLE_SUFFIXES, Sheet
from retentia.shared.data.columns import interpret, known, number_categories
from retentia.shared.data.dataset import UNLABELLED, Column, Dataset, Table, fold, source_error
from retentia.shared.data.paper_tables import PAPER_TABLES, KnownTable
from retentia.shared.errors import InputError, suggest
from retentia.shared.spec.data import DataOptions

MAX_CLASSES = 1000


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


def read_tables(files: list[Path], options: DataOptions) -> Dataset:
    if {file.name.lower() for file in files} >= PAPER_TABLES.keys():
        by_name = {file.name.lower(): file for file in files}
        files = [by_name[name] for name in PAPER_TABLES]
    sheets = [_open(file, options) for file in files]
    for name in options.columns or {}:
        _position(name, [name for sheet in sheets for name in sheet.names], "data.columns")
    if len({frozenset(map(fold, sheet.names)) for sheet in sheets}) == 1:
        return _read_table(sheets, options)
    if options.task_column:
        raise InputError("data.task_column", "these tables have different columns, so each is a task. Remove it.")
    return _join([_read_table([sheet], options) for sheet in sheets])


def _about(path: Path) -> KnownTable:
    return PAPER_TABLES.get(path.name.lower(), KnownTable(path.stem))


def _open(path: Path, options: DataOptions) -> Sheet:
    sheet = Sheet(path, options)
    if (names := _about(path).names) and len(names) == len(sheet.names):
        sheet.names = names
    if not sheet.rows or len(sheet.names) < 2:
        raise source_error(
            f"{path.name} has {sheet.rows} rows of {len(sheet.names)} columns. A table needs rows, a feature and a "
            "label; check data.separator."
        )
    return sheet


def _position(name: str, names: list[str], field: str) -> int:
    folded = [fold(other) for other in names]
    if fold(name) not in folded:
        raise InputError(field, f"there is no column {name!r}.{suggest(name, names, cutoff=0)}")
    return folded.index(fold(name))


def _read_table(sheets: list[Sheet], options: DataOptions) -> Dataset:
    about, names = _about(sheets[0].path), sheets[0].names

    def cells(name: str) -> list[str | None]:
        return [cell for sheet in sheets for cell in sheet.column(_position(name, sheet.names, "data.source"))]

    if options.label:
        label = names[_position(options.label, names, "data.label")]
    else:  # A separator at each line's end makes an empty last column.
        label = next(name for name in reversed(names) if any(cells(name)))
    y, classes = number_categories(known(cells(label)))
    if not 2 <= len(classes) <= min(MAX_CLASSES, max(2, len(y) // 2)):
        raise InputError(
            "data.label",
            f"column {label!r} has {len(classes):,} different values in {len(y):,} rows. Name a column of classes.",
        )

    task_column = options.task_column and names[_position(options.task_column, names, "data.task_column")]
    if task_column == label:
        raise InputError("data.task_column", f"{label!r} is the label. Use data.scenario=class for tasks by label.")
    domain, domains = None, list[str]()
    if task_column:
        domain, domains = number_categories([cell or "(missing)" for cell in cells(task_column)])
    elif len(sheets) > 1:
        domain = np.repeat(np.arange(len(sheets)), [sheet.rows for sheet in sheets])
        domains = [sheet.path.stem for sheet in sheets]

    kinds = {fold(name): kind for name, kind in (about.kinds | dict(options.columns or {})).items()}
    columns, features = [], [np.zeros(len(y))]
    for name in names:
        if name == label:
            columns.append(Column(name, "label"))
        elif name == task_column:
            columns.append(Column(name, "ignored", note="names the task"))
        else:
            column, values = interpret(name, cells(name), kinds.get(fold(name)), options)
            columns.append(column)
            features += [] if values is None else [values]
    if len(features) == 1:
        raise InputError("data.columns", f"{about.title} has no column to learn from. Make one a number or a category.")
    x = np.stack(features, axis=1)
    return Dataset(x, y, classes, np.zeros(len(y), bool), domain, domains, [Table(about.title, columns)])


def _join(parts: list[Dataset]) -> Dataset:
    """Tables with different columns, one under another, each with its own classes."""
    width = max(part.x.shape[1] for part in parts)
    tables = [part.tables[0] for part in parts]
    domain = np.repeat(np.arange(len(parts)), [len(part.y) for part in parts])
    x = np.concatenate([np.pad(part.x, ((0, 0), (0, width - part.x.shape[1]))) for part in parts])
    x[:, 0] = domain
    classes: list[str] = []
    labels = []
    for part, table in zip(parts, tables, strict=True):
        labels.append(np.where(part.y == UNLABELLED, UNLABELLED, part.y + len(classes)))
        classes += [f"{table.name}: {name}" for name in part.classes]
    y = np.concatenate(labels)
    return Dataset(x, y, classes, np.zeros(len(y), bool), domain, [table.name for table in tables], tables)
