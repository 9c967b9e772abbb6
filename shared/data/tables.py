"""One table or a folder of them, as a data set. Files with the same columns are parts of one table."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from retentia.shared.data.cells import TABLE_SUFFIXES, Sheet
from retentia.shared.data.columns import IDENTIFIER, Values, interpret, interpret_numbers
from retentia.shared.data.dataset import UNLABELLED, Column, Dataset, Ids, Table, as_ids, fold, source_error
from retentia.shared.data.paper_tables import PAPER_TABLES, KnownTable
from retentia.shared.data.roles import NO_LABEL, guess_label, read_domains, read_labels, read_times
from retentia.shared.errors import InputError, suggest
from retentia.shared.spec.data import DataOptions

_LONGEST_KEY = 100  # A longer one is prose.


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
    if options.task_column or options.time_column:
        field = "data.task_column" if options.task_column else "data.time_column"
        raise InputError(field, "these tables have different columns, so each is a task. Remove it.")
    return _join([_read_table([sheet], options) for sheet in sheets])


def _about(path: Path) -> KnownTable:
    return PAPER_TABLES.get(path.name.lower(), KnownTable(path.stem))


def _open(path: Path, options: DataOptions) -> Sheet:
    sheet = Sheet(path, options)
    if (names := _about(path).names) and len(names) == len(sheet.names):
        sheet.names = names
    if not sheet.rows or len(sheet.names) < 2:
        raise source_error(
            f"{path.name} has {sheet.rows} rows of {len(sheet.names)} columns. A table needs rows, and two "
            "columns or more; check data.separator."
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

    def read_feature(name: str, kind: str | None) -> tuple[Column, Values | None]:
        if kind is None and options.decimal != ",":
            parts = [sheet.plain_numbers(_position(name, sheet.names, "data.source")) for sheet in sheets]
            if len(numbers := [part for part in parts if part is not None]) == len(sheets):
                return interpret_numbers(name, np.concatenate(numbers))
        return interpret(name, cells(name), kind, options)

    def named(name: str | None, field: str) -> str | None:
        return name and names[_position(name, names, field)]

    rows = sum(sheet.rows for sheet in sheets)
    task_column, time_column = (
        named(options.task_column, "data.task_column"),
        named(options.time_column, "data.time_column"),
    )
    label, notes = None, list[str]()
    if options.label is None:
        label, notes = guess_label([name for name in names if name not in (task_column, time_column)], cells)
    elif fold(options.label) != NO_LABEL or NO_LABEL in map(fold, names):
        label = named(options.label, "data.label")
    if label and label in (task_column, time_column):
        raise InputError("data.label", f"{label!r} also makes the tasks. Use data.scenario=class for tasks by label.")
    y, classes = read_labels(label, cells(label)) if label else (np.full(rows, UNLABELLED), [])

    domain, domains = None, list[str]()
    if task_column:
        domain, domains = read_domains(task_column, cells(task_column), options)
    elif len(sheets) > 1:
        domain = np.repeat(np.arange(len(sheets)), [sheet.rows for sheet in sheets])
        domains = [sheet.path.stem for sheet in sheets]
    clock, time = Column("rows", "number"), np.arange(1.0, rows + 1)
    if time_column:
        clock, time = read_times(time_column, cells(time_column), options)

    kinds = {fold(name): kind for name, kind in (about.kinds | dict(options.columns or {})).items()}
    # Column by column, so that the columns which turn out not to be features never take up memory.
    columns, x, filled = [], np.zeros((rows, len(names) + 1), order="F"), 1
    for name in names:
        if name == label:
            columns.append(Column(name, "label"))
        elif name in (task_column, time_column):
            columns.append(Column(name, "ignored", note="makes the tasks"))
        else:
            column, values = read_feature(name, kinds.get(fold(name)))
            columns.append(column)
            if values is not None:
                x[:, filled], filled = values, filled + 1
    if filled == 1:
        raise InputError("data.columns", f"{about.title} has no column to learn from. Make one a number or a category.")
    tables, skipped = [Table(about.title, columns)], [one for sheet in sheets for one in sheet.skipped]
    ids = _row_ids(sheets, (cells(column.name) for column in columns if column.note == IDENTIFIER))
    return Dataset(
        x[:, :filled], y, classes, np.zeros(rows, bool), domain, domains, tables, skipped, time, clock, notes, ids
    )


def _row_ids(sheets: list[Sheet], identifiers: Iterable[list[str | None]]) -> Ids:
    """The first identifier that every row has a value of its own for, or else the rows' numbers, counted from 1."""
    for keys in identifiers:
        if None not in keys and len(set(keys)) == len(keys) and max(len(key or "") for key in keys) <= _LONGEST_KEY:
            return as_ids(np.array(keys, object))
    files = [f"{sheet.path.name}/" if len(sheets) > 1 else "" for sheet in sheets]
    return np.concatenate([as_ids(np.arange(1, one.rows + 1), file) for one, file in zip(sheets, files, strict=True)])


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
    names, notes = [table.name for table in tables], [note for part in parts for note in part.notes]
    ids = np.concatenate([as_ids(part.ids, f"{name}/") for part, name in zip(parts, names, strict=True)])
    skipped = [one for part in parts for one in part.skipped]
    return Dataset(x, y, classes, np.zeros(len(y), bool), domain, names, tables, skipped, notes=notes, names=ids)
