"""A batch of rows: read by the schema, which grows by whatever it has not seen. A first batch grows it from nothing."""

from dataclasses import replace

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Column, Dataset, Indices, Table, as_ids, fold, listed, source_error
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.columns import (
    EMPTY,
    IDENTIFIER,
    NO_CATEGORY,
    interpret,
    interpret_numbers,
    is_named_as_id,
    number_categories,
    saved_index,
    text_warnings,
)
from retentia.shared.data.tables.grids import FileGrid, Grid
from retentia.shared.data.tables.headers import LABEL_NAMES
from retentia.shared.data.tables.reader import LONGEST_KEY, column_named
from retentia.shared.data.tables.roles import (
    MAX_CLASSES,
    NO_LABEL,
    SPLITS,
    Cells,
    guess_label,
    label_cells,
    split_column,
)
from retentia.shared.data.tables.values import MISSING, check_thousands
from retentia.shared.errors import InputError, suggest
from retentia.shared.models.reading.rows import RowReader, Rows
from retentia.shared.models.reading.spelling import Names
from retentia.shared.spec.data import DataOptions

_MOST_STRAYS = 0.05  # Any more, and the column is no longer what it was.
_FEW = 20


class TableBatch:
    """Reads the grid into `data`, with its own classes and the grown table; `schema` is the grown one.

    `options` are filled in from the schema. `labels` are given where they came beside the rows, and not in a column.
    """

    def __init__(
        self, grid: Grid, table: Table, schema: Schema, options: DataOptions, classes: list[str], labels: Cells | None
    ) -> None:
        self._grid, self._options, self._classes, self._is_first = grid, options, classes, not table.columns
        self._columns = {fold(column.name): column for column in table.columns}
        title = f"{fold(table.name)}: "
        self._kinds = {fold(name).removeprefix(title): kind for name, kind in (options.columns or {}).items()}
        self.schema, self.notes = schema, list[str]()
        self._by_fold = {fold(name): name for name in grid.names}
        for name in self._kinds.keys() - self._columns.keys():
            column_named(name, self._by_fold, "data.columns")

        splits, group = self._take_roles()
        cells = labels if labels is not None else self._label_cells()
        self._add_columns()
        reader = RowReader(Table(table.name, list(self._columns.values())), self.schema, options, "batch")
        if lacking := reader.lacking(set(self._by_fold)):
            raise source_error(f"the rows lack {lacking} To go on without one, make it ignored in data.columns.")
        rows = reader.read(grid)
        self._check_cells(rows, reader)
        self._remember(rows)
        self._note_changes(table, rows.table)
        self.kept = self._samples(rows)
        """The grid's rows that are samples."""
        self.keys, self.groups = [rows.keys[row] for row in self.kept], group and [group[row] for row in self.kept]
        y, names = self._numbered([cells[row] for row in self.kept])
        is_test = np.array([split not in (None, "train") for split in splits], bool)[self.kept]
        ids = as_ids(np.array(grid.ids(rows.keys), object)[self.kept])
        self.data = Dataset(rows.x[self.kept], y, names, is_test, tables=[rows.table], names=ids, notes=self.notes)

    def _cells(self, name: str) -> Cells:
        return self._grid.cells(self._grid.positions[fold(name)])

    def _sound_cells(self, name: str) -> Cells:
        return [cell for row, cell in enumerate(self._cells(name)) if row not in self._grid.faults]

    def _texts(self, name: str) -> set[str]:
        return set(filter(None, self._sound_cells(name)))

    def _open_names(self) -> list[str]:
        """The grid's columns that are new, or that have been empty so far."""
        return [
            name for key, name in self._by_fold.items() if key not in self._columns or self._columns[key].note == EMPTY
        ]

    def _set(self, column: Column) -> None:
        """A column that becomes a feature goes last, so that every earlier one keeps its cell."""
        self._columns.pop(fold(column.name), None)
        self._columns[fold(column.name)] = column

    def _take_roles(self) -> tuple[list[str | None], Cells | None]:
        """Each row's split and group, where a column has them."""
        features = {key for key, column in self._columns.items() if column.kind != "ignored"}
        group = self._by_fold.get(fold(self._options.group or "")) if self._options.group else None
        if self._options.group and self._is_first:
            self._set(Column(column_named(self._options.group, self._by_fold, "data.group"), "ignored", note="groups"))
        taken = {*features, *self._kinds, fold(self._options.label or ""), fold(group or "")}
        found = split_column([name for key, name in self._by_fold.items() if key not in taken], self._cells)
        if found:
            self._set(Column(found[0], "ignored", note=SPLITS))
        return [*found[1]] if found else [None] * self._grid.rows, self._cells(group) if group else None

    def _label_cells(self) -> Cells:
        if (name := self._label_column()) is None:
            return [None] * self._grid.rows
        if (known := self._columns.get(fold(name))) is None or known.kind == "ignored":
            self._set(Column(name, "label"))
        elif known.kind != "label":  # It was taken for a feature while it had one value. It keeps its cell, empty.
            self.schema = self.schema.remembering(self._options, "label")
        cells, classes = self._cells(name), set(self._classes)
        labels, readings = label_cells(name, [*cells, *self._classes], self._options)
        self.notes += [reading.text for reading in readings if reading.warns and not classes & MISSING]
        return [cell if cell in classes else label for cell, label in zip(cells, labels, strict=False)]

    def _label_column(self) -> str | None:
        given, known = self._options.label, [key for key, column in self._columns.items() if column.kind == "label"]
        present = [self._by_fold[key] for key in known if key in self._by_fold]
        if given and fold(given) in self._by_fold:
            return self._by_fold[fold(given)]
        if given and fold(given) == NO_LABEL:
            return None
        if given and fold(given) not in self._columns:  # It is a slip, unless a first batch has no labels yet.
            if known or suggest(given, self._grid.names) or self._by_fold.keys() & set(LABEL_NAMES):
                column_named(given, self._by_fold, "data.label")
            self._set(Column(given, "label"))
            known = [fold(given)]
        names = [name for name in self._open_names() if self._is_first or fold(name) not in self._kinds]
        named = [name for name in names if fold(name) in LABEL_NAMES and not self._are_too_many(self._texts(name))]
        if present and named and fold(present[-1]) not in LABEL_NAMES:
            raise InputError(
                "data.label",
                f"the label has been {present[-1]!r}, and there is now a column {named[-1]!r} too. Name the one it is.",
            )
        if present or named:
            return (present or named)[-1]
        if known:
            self._check_not_renamed(names)
            self.notes.append(f"There is no column {self._columns[known[0]].name!r}, so these rows have no labels.")
        elif names := self._open_names():
            label, readings = guess_label(names, self._sound_cells)
            self.notes += [reading.text for reading in readings]
            return label
        return None

    def _check_not_renamed(self, names: list[str]) -> None:
        """A label that was learned as a feature would give itself away."""
        classes = Names(self._classes)
        for name in names:
            if (texts := self._texts(name)) and None not in map(classes.find, texts):
                raise InputError(
                    "data.label",
                    f"the label's column is missing, and the new column {name!r} holds the model's classes. "
                    f"Name it in data.label if it is the label, or else give {NO_LABEL}.",
                )

    def _are_too_many(self, classes: set[str]) -> bool:
        new = len(classes - set(self._classes))
        return new > max(_FEW, self._grid.rows // 2) or new + len(self._classes) > MAX_CLASSES

    def _add_columns(self) -> None:
        for key, kind in self._kinds.items():
            known = self._columns.get(key)
            if known and known.kind in ("number", "category") and kind not in (known.kind, "ignored"):
                raise InputError(
                    "data.columns",
                    f"the model has learned {known.name!r} as a {known.kind}. To learn it anew, give it another name "
                    "in the file, and make the old one ignored.",
                )
            if known and known.kind == "ignored" and kind != "ignored" and key in self._by_fold:
                self._columns[key] = replace(known, note=EMPTY)
        added = []
        for name in self._open_names():
            column = self._inferred(name)
            if column.kind == "category" and not self._is_first:  # The rows so far have it missing, as code 0.
                column = replace(column, categories=(NO_CATEGORY,))
            self._set(column)
            self.notes += [reading.text for reading in text_warnings([column])]
            added += [column] if column.kind != "ignored" else []
        if self._is_first and not added:
            raise InputError("data.columns", "the rows have no column to learn from. Make one a number or a category.")
        if self._options.decimal is None and isinstance(self._grid, FileGrid) and self._grid.sheets[0].separator:
            doubtful = added if "decimal" in self.schema.options else self._columns.values()
            numbers = (
                c.name for c in doubtful if c.kind == "number" and not c.is_date and fold(c.name) in self._by_fold
            )
            check_thousands(((name, self._sound_cells(name)) for name in numbers), self._grid.sheets[0].separator)
        changes = {"identifying": len(added)} if self._is_first else self._late(added)
        self.schema = self.schema.model_copy(update=changes | {"key": self.schema.key or self._key()})

    def _late(self, added: list[Column]) -> dict[str, object]:
        if added:
            names = listed([f"{column.name} (a {'date' if column.is_date else column.kind})" for column in added], 10)
            self.notes.append(f"New columns, which the model now learns from: {names}. Earlier rows have them empty.")
        return {"optional": [*self.schema.optional, *(fold(column.name) for column in added)]}

    def _inferred(self, name: str) -> Column:
        grid, kind = self._grid, self._kinds.get(fold(name))
        numbers = None if kind or grid.faults else grid.numbers(grid.positions[fold(name)])
        if numbers is not None and grid.is_positional:
            return Column(name, "number")
        if numbers is not None and not np.isnan(numbers).all():
            column, values = interpret_numbers(name, numbers)
        else:
            column, values = interpret(name, self._sound_cells(name), kind, self._options)
        if kind is None and column.kind != "ignored" and is_named_as_id(name) and _are_keys(self._sound_cells(name)):
            return Column(name, "ignored", note=IDENTIFIER)  # However few they are.
        is_unnamed = isinstance(grid, FileGrid) and name in grid.sheets[0].unnamed
        is_plain = kind is None and column.kind == "number" and not column.is_date
        index = saved_index(name, is_unnamed, values) if is_plain and values is not None else None
        return index[0] if index else column

    def _key(self) -> str | None:
        """The first identifier that every row has a value of its own for, or else the first that is named as one."""
        names = [one.name for key, one in self._columns.items() if one.note == IDENTIFIER and key in self._by_fold]
        unique = (name for name in names if _are_keys(self._sound_cells(name)))
        return next(unique, None) or next(filter(is_named_as_id, names), None)

    def _check_cells(self, rows: Rows, reader: RowReader) -> None:
        """A few stray words are taken as missing, and said so. A column that is written in another way is refused."""
        for name, cells in rows.bad_cells.items():
            row, (text, problem) = min(cells.items(), key=lambda item: item[1][1].option is None)
            found = f"column {name!r} holds {text!r:.40} in {self._grid.where(row)}, which {problem}"
            if problem.option:
                raise InputError(f"data.{problem.option}", f"{found}, or say how this batch is written.")
            words = sum(not reader.takes_as_missing(name, problem) for _, problem in cells.values())
            if words > max(2, _MOST_STRAYS * self._grid.rows):
                raise InputError(
                    "data.columns",
                    f"{found}. {len(cells) - 1:,} more are so too. To take them as missing, make it a number.",
                )
            places = listed([self._grid.where(row) for row in cells])
            self.notes.append(f"In the column {name!r}, cells that cannot be read were taken as missing: {places}.")

    def _remember(self, rows: Rows) -> None:
        grid, features = self._grid, {fold(column.name) for column in rows.table.features}
        sparse = frozenset().union(*grid.absent.values())
        if isinstance(grid, FileGrid) and any(sheet.is_records for sheet in grid.sheets):
            sparse = frozenset(name for name in features & self._by_fold.keys() if None in self._cells(name))
        options = self.schema.remembering(self._options, "decimal", "encoding", "separator", "sheet").options
        if "decimal" not in options and (rows.x % 1 > 0)[:, 1:].T[[not c.is_date for c in rows.table.features]].any():
            options["decimal"] = None  # A point, though nobody has said so.
        options["columns"] = {name: kind for name, kind in self._kinds.items() if name in features}
        optional = sorted({*self.schema.optional, *(sparse & features)})
        self.schema = self.schema.model_copy(update={"options": options, "optional": optional})

    def _note_changes(self, old: Table, new: Table) -> None:
        if self.schema.key and fold(self.schema.key) not in self._by_fold:
            self.notes.append(f"There is no column {self.schema.key!r}, so these rows go by their cells alone.")
        pairs = list(zip(old.features, new.features, strict=False))
        if more := [f"{b.name} ({count})" for a, b in pairs if (count := len(b.categories) - len(a.categories))]:
            self.notes.append(f"Columns with new categories, which the model now learns: {listed(more, 10)}.")
        if units := [f"{b.name} in {b.unit}" for a, b in pairs if a.unit != b.unit]:
            self.notes.append(f"Numbers that had no unit now have one, and were taken as they stand: {listed(units)}.")

    def _samples(self, rows: Rows) -> Indices:
        faults = dict.fromkeys(np.flatnonzero(rows.is_empty).tolist(), "has no value to learn from") | self._grid.faults
        if len(faults) == self._grid.rows:
            raise source_error("no row has a value to learn from.")
        if faults:
            self.notes.append(f"Skipped: {listed([f'{self._grid.where(row)} {why}' for row, why in faults.items()])}.")
        return np.delete(np.arange(self._grid.rows), list(faults))

    def _numbered(self, labels: Cells) -> tuple[Indices, list[str]]:
        y, names = number_categories(labels) if any(labels) else (np.full(len(labels), UNLABELLED), [])
        if self._are_too_many(set(names)):
            raise InputError(
                "data.label",
                f"the labels have {len(names):,} different values in {len(y):,} rows. Name a column of classes, "
                f"or {NO_LABEL}.",
            )
        return y, names


def _are_keys(cells: Cells) -> bool:
    return len(set(cells)) == len(cells) > 2 and all(cell and len(cell) <= LONGEST_KEY for cell in cells)
