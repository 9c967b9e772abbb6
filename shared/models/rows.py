"""Rows for a model that has learned a table: whatever else they have, they are brought to its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Column, Dataset, Table, fold, listed, source_error
from retentia.shared.data.tables.columns import as_category, interpret
from retentia.shared.data.tables.roles import NO_LABEL
from retentia.shared.data.tables.rows import cell_of
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions


def read_like(table: Table, options: DataOptions, read: Callable[[DataOptions], Dataset], labels: bool) -> Dataset:
    """One month's cells may suggest other types than another's, and a file need not have the label's column."""
    label = options.label or next((column.name for column in table.columns if column.kind == "label"), None)
    kinds = {column.name: column.kind for column in table.features}
    try:
        return read(
            options.model_copy(update={"columns": kinds, "label": label if labels else NO_LABEL, "group": None})
        )
    except InputError as error:
        lacking = error.problems[0].field if "no column" in error.problems[0].message else None
        if lacking == "data.columns":  # This says which, in the model's terms.
            in_columns_of(table, read(options.model_copy(update={"columns": {}, "label": NO_LABEL, "group": None})))
        if not (labels and lacking == "data.label"):
            raise
    data = read_like(table, options, read, labels=False)
    return replace(data, notes=[*data.notes, f"There is no column {label!r}, so these rows have no labels."])


def from_records(records: Sequence[Mapping[str, Any]], table: Table, options: DataOptions) -> Dataset:
    """As JSON gives them. They are read as the same text in a file would be."""
    folded = [{fold(str(name)): value for name, value in record.items()} for record in records]
    if lacking := [column.name for column in table.features if all(fold(column.name) not in one for one in folded)]:
        raise source_error(f"the rows lack the columns {listed(lacking)}. Give null for a value that is missing.")
    columns, x = [], [np.zeros(len(records))]
    for known in table.features:
        cells = [cell_of(record.get(fold(known.name))).strip() or None for record in folded]
        column, values = interpret(known.name, cells, known.kind, options)
        columns.append(column)
        x += [] if values is None else [values]
    count = len(records)
    return Dataset(
        np.stack(x, axis=1), np.full(count, UNLABELLED), [], np.zeros(count, bool), tables=[Table("", columns)]
    )


def in_columns_of(table: Table, data: Dataset) -> Dataset:
    if len(data.tables) != 1:
        raise source_error("the model has learned one table. Give it rows with that table's columns.")
    (arrived,) = data.tables
    cell_by_name = {fold(column.name): cell for cell, column in enumerate(arrived.features, 1)}
    if lacking := [one.name for one in table.features if fold(one.name) not in {fold(c.name) for c in arrived.columns}]:
        raise source_error(f"the rows lack the columns {listed(lacking)}.")
    columns, x = list[Column](), [np.zeros(len(data.y))]
    for known in table.features:
        if cell := cell_by_name.get(fold(known.name)):
            column, values = arrived.features[cell - 1], np.asarray(data.x[:, cell], float)
        elif known.kind == "category":  # Every cell of it is empty.
            column, values = as_category(known.name, [None] * len(data.y))
        else:
            column, values = known, np.full(len(data.y), np.nan)
        columns.append(column)
        x.append(values)
    return replace(data, x=np.stack(x, axis=1), tables=[Table(table.name, columns)])
