"""Rows in any form, as columns of cells: a table's files, records, a data frame or an array."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, Skipped, Table, fold, source_error
from retentia.shared.data.tables.columns import Values
from retentia.shared.data.tables.encoding import cell_text
from retentia.shared.data.tables.files import TableFile
from retentia.shared.data.tables.headers import is_made_up
from retentia.shared.data.tables.roles import Cells
from retentia.shared.data.tables.rows import cell_of, flattened
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

T = TypeVar("T")
_FRACTION = re.compile(r"-?\d+\.\d+([eE][-+]?\d+)?")
_GAPS = re.compile(r"(?<=[^\W_])[\s_.-]+(?=[^\W\d_])")  # Between words.
_NUMERIC = {int, float, type(None)}


class Grid:
    """Named columns of equal length. A number that came as one is written with the model's decimal `mark`."""

    def __init__(self, names: list[str], rows: int, mark: str) -> None:
        self.names, self.rows, self.mark = names, rows, mark
        self.faults: dict[int, str] = {}
        """Why a row's cells cannot be trusted, by its position."""
        self.absent: dict[int, frozenset[str]] = {}
        """The folded names of the columns that a record does not have at all, by its position."""
        self.is_positional = False
        """Whether the columns have no names but their order."""
        self.may_hold_labels = True
        """False where the labels come beside the rows, as in (x, y)."""
        self.is_records = False
        """Whether each row names its own columns."""

    def cells(self, column: int) -> Cells:
        raise NotImplementedError

    def numbers(self, column: int) -> Values | None:
        """The column's values, if they are plainly numbers and need no parsing."""
        raise NotImplementedError

    def ids(self, keys: Cells) -> list[str]:
        """Each row's key, or its number if it has none."""
        raise NotImplementedError

    def where(self, row: int) -> str:
        return f"row {row}"

    @property
    def positions(self) -> dict[str, int]:
        return {fold(name): position for position, name in enumerate(self.names)}

    def name_by(self, table: Table, founding: int) -> None:
        """Gives the columns the table's names: by their order if need be. The table began with `founding` features."""
        features, every = ([column.name for column in columns] for columns in (table.features, table.columns))
        self._respell(every)
        is_nameless = all(map(is_made_up, every))
        if not (self.is_positional or (is_nameless and not self.positions.keys() >= set(features[:founding]))):
            return
        unlabelled = [column.name for column in table.columns if column.kind != "label"]
        for names in (features, unlabelled, every, features[:founding]):
            if len(names) == len(self.names):
                self.names = names
                return
        if self.is_positional and not (is_nameless and len(self.names) > len(features)):
            raise source_error(f"give rows of {len(features)} values, and not of {len(self.names)}.")

    def _respell(self, known: list[str]) -> None:
        """Takes Customer Id for customer_id, unless that is there too."""
        own, taken = self.positions, set(map(fold, known))
        strays = {_GAPS.sub("", name): name for name in own if name not in taken}
        for name in (name for name in known if strays and fold(name) not in own):
            if stray := strays.pop(_GAPS.sub("", fold(name)), None):
                self.names[own[stray]] = name
                self.absent = {row: gone | {fold(name)} if stray in gone else gone for row, gone in self.absent.items()}


class FileGrid(Grid):
    """Files with the same columns, in whichever order, one under another. Each row's id begins with its file's name."""

    def __init__(self, files: list[TableFile], mark: str, skipped: Sequence[Skipped] = ()) -> None:
        sheets = [file.sheet for file in files]
        super().__init__(list(sheets[0].names), sum(sheet.rows for sheet in sheets), mark)
        own = [{fold(name): at for at, name in enumerate(sheet.names)} for sheet in sheets]
        if any(one.keys() != own[0].keys() for one in own):
            raise source_error("these tables have different columns, and a model learns one table.")
        self.files, self.sheets, self.skipped = (
            files,
            sheets,
            [*skipped, *(s for sheet in sheets for s in sheet.skipped)],
        )
        self._columns = [list(zip(sheets, (one[name] for one in own), strict=True)) for name in own[0]]
        if any(sheet.ragged for sheet in sheets):
            ragged = {(file.name, line): why for file in files for line, why in file.sheet.ragged.items()}
            self.faults = {row: f"has {ragged[line]}" for row, line in enumerate(self.lines) if line in ragged}

    def cells(self, column: int) -> Cells:
        cells: Cells = []
        for sheet, at in self._columns[column]:
            is_typed = sheet.separator is None and self.mark != "."
            cells += [cell and _marked(cell, self.mark) for cell in sheet.column(at)] if is_typed else sheet.column(at)
        return cells

    def numbers(self, column: int) -> Values | None:
        if self.mark != "." and any(sheet.separator for sheet in self.sheets):
            return None
        parts = [part for sheet, at in self._columns[column] if (part := sheet.plain_numbers(at)) is not None]
        return np.concatenate(parts) if len(parts) == len(self.sheets) else None

    def ids(self, keys: Cells) -> list[str]:
        """Each row's key, or its number in its file, from 1."""
        numbered = ((file.name and f"{file.name}/", n) for file in self.files for n in range(1, file.sheet.rows + 1))
        return [f"{prefix}{key or number}" for (prefix, number), key in zip(numbered, keys, strict=True)]

    def where(self, row: int) -> str:
        name, line = self.lines[row]
        return f"line {line} of {name or self.sheets[0].path.name}"

    @cached_property
    def lines(self) -> list[tuple[str, int]]:
        """Each row's file within the source, and its line there."""
        return [(file.name, line) for file in self.files for line in file.sheet.lines.tolist()]


class MemoryGrid(Grid):
    """Columns of a program's own values."""

    def __init__(self, columns: Iterable[tuple[Any, Sequence[Any] | NDArray[Any]]], rows: int, mark: str) -> None:
        pairs = list(columns)
        super().__init__([str(name) for name, _ in pairs], rows, mark)
        if len(self.positions) < len(pairs):
            raise source_error("two columns have the same name. Rename one, or leave it out.")
        self._columns = [values for _, values in pairs]
        self.own_ids: list[str] | None = None
        self.prefix, self.first_number = "", 0

    def values(self, column: int) -> Sequence[Any] | NDArray[Any]:
        return self._columns[column]

    def cells(self, column: int) -> Cells:
        values = self._columns[column]
        if isinstance(values, np.ndarray) and values.dtype.kind in "MS":
            values = values.astype("datetime64[us]" if values.dtype.kind == "M" else str)
        if isinstance(values, np.ndarray) and values.dtype != np.float32:  # Whose own text is the shortest.
            values = values.tolist()
        return [text_of(value, self.mark) for value in values]

    def numbers(self, column: int) -> Values | None:
        values = self._columns[column]
        if values.dtype.kind in "iuf" if isinstance(values, np.ndarray) else set(map(type, values)) <= _NUMERIC:
            try:
                return np.array(values, np.float64)
            except OverflowError:
                return None
        return None

    def ids(self, keys: Cells) -> list[str]:
        return self.own_ids or [f"{self.prefix}{key or number}" for number, key in enumerate(keys, self.first_number)]


def text_of(value: Any, mark: str = ".") -> str | None:
    """A program's value as a file would have it, or None if it is missing."""
    if isinstance(value, str):
        return cell_of(value).strip() or None
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' own, which need not be installed.
        return None
    if isinstance(value, float | np.floating | Decimal):
        return None if value != value else str(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, np.datetime64):
        return text_of(value.astype("datetime64[us]").item())
    return value.isoformat() if isinstance(value, date) else cell_of(value) if isinstance(value, list) else str(value)


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "to_dict")


def of_frame(frame: Any, mark: str) -> MemoryGrid:
    """An index that has a name is a column like any other."""
    if any(getattr(getattr(frame, "index", None), "names", [])) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    grid = MemoryGrid(((name, np.asarray(frame[name])) for name in frame.columns), len(frame), mark)
    if list(frame.columns) == list(range(len(frame.columns))):
        grid.names, grid.is_positional = [f"x{number}" for number in frame.columns], True
    return grid


def of_array(array: Any, mark: str) -> MemoryGrid:
    """Of N rows, or of one."""
    rows = np.asarray(array, None if hasattr(array, "dtype") else object)
    if rows.ndim not in (1, 2) or (rows.ndim == 1 and any(isinstance(v, Mapping | list | tuple) for v in rows)):
        raise source_error("the model has learned a table. Give it a table's file, or rows of one form and length.")
    rows = np.atleast_2d(rows)
    grid = MemoryGrid(((f"x{number}", column) for number, column in enumerate(rows.T)), len(rows), mark)
    grid.is_positional = True
    return grid


def of_records(records: Sequence[Mapping[Any, Any]], mark: str) -> MemoryGrid:
    """A nested record's keys are joined by dots, as in a JSONL file."""
    flat = [dict(flattened(one)) if dict in set(map(type, one.values())) else one for one in records]
    shapes = [tuple(record) for record in flat]
    spelled = {shape: {fold(str(name)): name for name in shape} for shape in dict.fromkeys(shapes)}
    names = {folded: name for own in reversed(spelled.values()) for folded, name in own.items()}
    owners: list[tuple[Mapping[Any, Any], dict[str, Any]]] = list(
        zip(flat, map(spelled.__getitem__, shapes), strict=True)
    )
    columns = ((name, [record.get(own.get(key)) for record, own in owners]) for key, name in names.items())
    grid = MemoryGrid(columns, len(flat), mark)
    grid.is_records = True
    lacks = {shape: frozenset(names.keys() - own.keys()) for shape, own in spelled.items() if len(own) < len(names)}
    grid.absent = {row: lacks[shape] for row, shape in enumerate(shapes) if shape in lacks} if lacks else {}
    return grid


def of_dataset(data: Dataset, mark: str) -> MemoryGrid:
    """The features of rows that some other reader has read, as a plug-in's source gives them."""
    if len(data.tables) > 1:
        raise source_error("these tables have different columns, and a model learns one table.")
    columns = []
    for cell, column in enumerate(data.tables[0].features, 1):
        values, is_text = data.x[:, cell], column.kind == "category" or column.is_date
        columns.append((column.name, [cell_text(column, value) for value in values] if is_text else values))
    grid = MemoryGrid(columns, len(data.y), mark)
    grid.may_hold_labels = False
    grid.is_positional, grid.own_ids = all(map(is_made_up, grid.names)), data.ids.tolist()
    return grid


def is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def opened_as_written(open_with: Callable[[DataOptions], T], options: DataOptions) -> T:
    """Opens text files by the remembered options, or without those that a file shows not to apply to it.

    UTF-8 comes first, since other text is hardly ever valid as that, while a one-byte encoding takes anything.
    """
    attempt = options.model_copy(update={"encoding": "utf-8"})
    others = {"data.encoding": options.encoding, "data.separator": None, "data.sheet": None}
    while True:
        try:
            return open_with(attempt)
        except InputError as error:
            field = error.problems[0].field
            if field not in others or getattr(attempt, name := field.removeprefix("data.")) == others[field]:
                raise
            attempt = attempt.model_copy(update={name: others[field]})


def _marked(cell: str, mark: str) -> str:
    return cell.replace(".", mark) if _FRACTION.fullmatch(cell) else cell
