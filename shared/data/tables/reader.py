"""One table or a folder of them, as a data set. Files with the same columns are parts of one table."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from retentia.shared.data.dataset import (
    UNLABELLED,
    Column,
    Dataset,
    Ids,
    Indices,
    Reading,
    Skipped,
    Table,
    as_ids,
    fold,
    listed,
    merged_spellings,
    natural_order,
    number_groups,
)
from retentia.shared.data.tables.columns import (
    IDENTIFIER,
    Values,
    interpret,
    interpret_numbers,
    saved_index,
    text_warnings,
)
from retentia.shared.data.tables.files import TableFile, known_table, open_tables
from retentia.shared.data.tables.paper_tables import PAPER_TABLES
from retentia.shared.data.tables.roles import (
    NO_LABEL,
    SPLITS,
    Cells,
    guess_label,
    label_cells,
    read_domains,
    read_labels,
    read_times,
    split_column,
)
from retentia.shared.data.tables.values import check_thousands
from retentia.shared.data.tree import NEITHER_SET, NO_LABELS, Split
from retentia.shared.errors import InputError, suggest
from retentia.shared.spec.data import DataOptions

LONGEST_KEY = 100  # A longer one is prose.


class NoSuchColumn(InputError):
    """An option names a column that the table lacks."""


def read_tables(files: list[Path], options: DataOptions, folder: Path | None = None) -> Dataset:
    """The files as one data set. `folder` is the source that they lie in, if it is one."""
    opened, skipped, readings = open_tables(files, options, folder)
    groups: dict[frozenset[str], list[TableFile]] = {}
    for file in opened:
        groups.setdefault(frozenset(map(fold, file.sheet.names)), []).append(file)
    if len(groups) == 1:
        tables = [opened]
    elif options.task_column or options.time_column:
        field = "data.task_column" if options.task_column else "data.time_column"
        raise InputError(field, "these tables have different columns, so each is a task. Remove it.")
    else:  # Each is a task, together with its own test set.
        tasks = [(file.part, frozenset(map(fold, file.sheet.names))) for file in opened]
        tables = [
            [file for file, own in zip(opened, tasks, strict=True) if own == task] for task in dict.fromkeys(tasks)
        ]
    names = [name for table in tables for name in table[0].sheet.names]
    qualified = [f"{_title(table)}: {name}" for table in tables for name in table[0].sheet.names]
    for name in options.columns or {}:
        column_named(name, {fold(one): one for one in (*qualified, *names)}, "data.columns")
    parts = [TableReader(table, options).read() for table in tables]
    data = parts[0] if len(groups) == 1 else _join(parts)
    return replace(data, skipped=skipped + data.skipped, readings=readings + data.readings)


def _title(files: list[TableFile]) -> str:
    return known_table(files[0].sheet.path).title


def column_named(name: str, by_fold: dict[str, str], field: str) -> str:
    if fold(name) not in by_fold:
        raise NoSuchColumn(field, f"there is no column {name!r}.{suggest(name, by_fold.values(), cutoff=0)}")
    return by_fold[fold(name)]


class TableReader:
    """Reads files that have the same columns, in whichever order, as one table."""

    def __init__(self, files: list[TableFile], options: DataOptions) -> None:
        self._files, self._options, self._sheets = files, options, [file.sheet for file in files]
        self._names, self._rows = self._sheets[0].names, sum(sheet.rows for sheet in self._sheets)
        self._positions = [{fold(name): at for at, name in enumerate(sheet.names)} for sheet in self._sheets]
        self._readings = [reading for sheet in self._sheets for reading in sheet.readings]
        self._is_sound = np.ones(self._rows, bool)
        """Which rows may be samples."""
        given = known_table(self._sheets[0].path).kinds | dict(options.columns or {})
        self._kinds = {fold(name).removeprefix(f"{fold(_title(files))}: "): kind for name, kind in given.items()}

    def read(self) -> Dataset:
        options, by_fold = self._options, {fold(name): name for name in self._names}
        task_column = options.task_column and column_named(options.task_column, by_fold, "data.task_column")
        time_column = options.time_column and column_named(options.time_column, by_fold, "data.time_column")
        roles = {name: "makes the tasks" for name in (task_column, time_column) if name}
        group = options.group and column_named(options.group, by_fold, "data.group")
        if group:
            roles.setdefault(group, "makes the groups")
        splits = self._splits(roles)
        label = self._label([name for name in self._names if name not in roles], by_fold)
        if label in roles:
            raise InputError(
                "data.label", f"{label!r} also {roles[label]}. Use data.scenario=class for tasks by label."
            )
        y, classes = self._classes(label)
        domain, domains = self._domains(task_column)
        clock, time = Column("rows", "number"), np.arange(1.0, self._rows + 1)
        if time_column:
            clock, time = read_times(time_column, self._cells(time_column), options)
        columns, x = self._features(label, roles)
        ids = self._ids(self._cells(column.name) for column in columns if column.note == IDENTIFIER)
        is_test, kept = self._held_out(splits, y)
        skipped = [one for sheet in self._sheets for one in sheet.skipped]
        if any(one.reason not in ("above the header", "a row of totals") for one in skipped):
            self._readings.append(Reading(text="Lines that are no samples are left out, and listed.", corrects=True))
        kept &= self._is_sound
        if domain is not None:
            kept &= domain != UNLABELLED
        rows = slice(None) if kept.all() else kept
        return Dataset(
            x[rows],
            y[rows],
            classes,
            is_test[rows],
            domain=None if domain is None else domain[rows],
            domains=domains,
            tables=[Table(_title(self._files), columns)],
            skipped=skipped,
            time=time[rows],
            time_column=clock,
            names=ids[rows],
            readings=self._readings,
            group=number_groups(self._cells(group))[rows] if group else None,
        )

    def _cells(self, name: str) -> Cells:
        columns = (sheet.column(at[fold(name)]) for sheet, at in zip(self._sheets, self._positions, strict=True))
        return [cell for column in columns for cell in column]

    def _skip(self, rows: np.ndarray, reason: str) -> None:
        ends = np.cumsum([sheet.rows for sheet in self._sheets])[:-1]
        for sheet, own in zip(self._sheets, np.split(rows, ends), strict=True):
            for line in sheet.lines[own].tolist():
                sheet.skip(line, reason)

    def _splits(self, roles: dict[str, str]) -> list[Split | None]:
        """Each row's, from its file's name or from a column, which then has that role."""
        taken = {*map(fold, roles), *self._kinds, fold(self._options.label or "")}
        if found := split_column([name for name in self._names if fold(name) not in taken], self._cells):
            roles[name := found[0]] = SPLITS
            self._readings.append(Reading(text=f"The column {name!r} {SPLITS}.", corrects=True))
            return found[1]
        return [file.split for file in self._files for _ in range(file.sheet.rows)]

    def _held_out(self, splits: list[Split | None], y: Indices) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are for testing, and which are kept: of test and val, only the first that has labels."""
        masks = {
            kind: np.array([split == kind for split in splits], bool) for kind in ("test", "val") if kind in splits
        }
        scorable = (mask for mask in masks.values() if (y[mask] != UNLABELLED).any() or (y == UNLABELLED).all())
        is_test, kept = next(scorable, np.zeros(self._rows, bool)), np.ones(self._rows, bool)
        for kind, mask in ((kind, mask) for kind, mask in masks.items() if mask is not is_test):
            kept &= ~mask
            why = NEITHER_SET if (y[mask] != UNLABELLED).any() else NO_LABELS
            self._sheets[0].skipped.append(Skipped(path=f"The {mask.sum():,} rows of {kind}", reason=why))
        return is_test, kept

    def _label(self, names: list[str], by_fold: dict[str, str]) -> str | None:
        if (given := self._options.label or self._files[0].label) is None:
            is_known = self._sheets[0].path.name.lower() in PAPER_TABLES
            label, readings = guess_label(names, self._cells)
            self._readings += [] if is_known else readings
            return label
        return (
            None if fold(given) == NO_LABEL and NO_LABEL not in by_fold else column_named(given, by_fold, "data.label")
        )

    def _classes(self, label: str | None) -> tuple[Indices, list[str]]:
        if label is None:
            return np.full(self._rows, UNLABELLED), []
        cells, readings = label_cells(label, self._cells(label), self._options)
        self._readings += readings + merged_spellings("Classes", cells)
        return read_labels(label, cells)

    def _domains(self, task_column: str | None) -> tuple[Indices | None, list[str]]:
        if task_column:
            domain, domains = read_domains(task_column, self._cells(task_column), self._options)
            self._skip(domain == UNLABELLED, f"no {task_column}, and so in no task")
            if domains != sorted(domains, key=natural_order):
                self._readings.append(
                    Reading(text=f"The tasks come in the calendar's order: {listed(domains)}.", corrects=True)
                )
            return domain, domains
        parts = list(dict.fromkeys(file.part for file in self._files))
        codes = np.repeat([parts.index(file.part) for file in self._files], [sheet.rows for sheet in self._sheets])
        return (codes, parts) if len(parts) > 1 else (None, [])

    def _features(self, label: str | None, roles: dict[str, str]) -> tuple[list[Column], np.ndarray]:
        """Column by column, so that the columns which turn out not to be features never take up memory."""
        columns, x, filled = [], np.zeros((self._rows, len(self._names) + 1), order="F"), 1
        for name in self._names:
            if name == label or name in roles:
                columns.append(Column(name, "label") if name == label else Column(name, "ignored", note=roles[name]))
                continue
            column, values = self._feature(name, self._kinds.get(fold(name)))
            columns.append(column)
            if column.reading:
                self._readings.append(Reading(text=f"The column {name!r} {column.reading}.", corrects=True))
            if values is not None:
                x[:, filled], filled = values, filled + 1
        self._readings += text_warnings(columns)
        if filled == 1:
            raise InputError(
                "data.columns", f"{_title(self._files)} has no column to learn from. Make one a number or a category."
            )
        if self._options.decimal is None and (separator := self._sheets[0].separator):
            check_thousands(
                ((c.name, self._cells(c.name)) for c in columns if c.kind == "number" and not c.is_date), separator
            )
        return columns, x[:, :filled]

    def _feature(self, name: str, kind: str | None) -> tuple[Column, Values | None]:
        if kind is None and self._options.decimal != ",":
            parts = [
                sheet.plain_numbers(at[fold(name)]) for sheet, at in zip(self._sheets, self._positions, strict=True)
            ]
            if len(numbers := [part for part in parts if part is not None]) == len(parts):
                values = np.concatenate(numbers)
                return saved_index(name, name in self._sheets[0].unnamed, values) or interpret_numbers(name, values)
        cells = self._cells(name)
        column, read = interpret(name, cells, kind, self._options)
        if column.kind == "category":
            self._readings += merged_spellings(f"Values of {name!r}", cells)
        if kind is None and read is not None and column.kind == "number" and not column.is_date:
            return saved_index(name, name in self._sheets[0].unnamed, read) or (column, read)
        return column, read

    def _ids(self, identifiers: Iterable[Cells]) -> Ids:
        """The first identifier that every row has a value of its own for, or else the rows' numbers, counted from 1."""
        sizes = [sheet.rows for sheet in self._sheets]
        own = [sheet.first_id + np.arange(sheet.rows) for sheet in self._sheets]
        for keys in (keys for keys in identifiers if all(key and len(key) <= LONGEST_KEY for key in keys)):
            by_file = np.split(np.array(keys, object), np.cumsum(sizes)[:-1])
            if all(len(set(one)) == len(one) for one in by_file):
                own = by_file
                break
        return np.concatenate(
            [as_ids(ids, file.name and f"{file.name}/") for ids, file in zip(own, self._files, strict=True)]
        )


def _join(parts: list[Dataset]) -> Dataset:
    """Tables with different columns, one under another, each with its own classes."""
    width = max(part.x.shape[1] for part in parts)
    tables = [part.tables[0] for part in parts]
    domain = np.repeat(np.arange(len(parts)), [len(part.y) for part in parts])
    x = np.concatenate([np.pad(part.x, ((0, 0), (0, width - part.x.shape[1]))) for part in parts])
    x[:, 0] = domain
    groups = [part.group for part in parts if part.group is not None]
    classes: list[str] = []
    labels = []
    for part, table in zip(parts, tables, strict=True):
        labels.append(np.where(part.y == UNLABELLED, UNLABELLED, part.y + len(classes)))
        classes += [f"{table.name}: {name}" for name in part.classes]
    return Dataset(
        x,
        np.concatenate(labels),
        classes,
        np.concatenate([part.is_test for part in parts]),
        domain=domain,
        domains=[table.name for table in tables],
        tables=tables,
        skipped=[one for part in parts for one in part.skipped],
        names=np.concatenate([part.ids for part in parts]),
        readings=[reading for part in parts for reading in part.readings],
        group=np.concatenate(groups) * len(parts) + domain if groups else None,
    )
