"""From table rows to a network's input, with statistics from the training rows alone.

The input has a slot for each table, which marks the row's own, then a block for each table in turn. One linear layer
over it is therefore a separate first layer per table. Rows stay compact, a cell per original column, until a batch is
expanded.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Column, Dataset, Indices
from retentia.shared.data.values import EPOCH

MAX_CATEGORIES = 64  # Rarer ones share a last slot, so that a column of names cannot exhaust memory.


@dataclass(frozen=True)
class EncodedRows:
    rows: NDArray[np.float32]
    """As `Dataset.x`, with numbers standardised and categories numbered by frequency."""
    first_slot: Indices
    """By table and cell."""
    is_category: NDArray[np.bool_]
    slot_table: Indices
    """The table that each slot belongs to."""


def encode_rows(data: Dataset, train: Indices) -> EncodedRows:
    shape = (len(data.tables), data.x.shape[1])
    rows, first_slot, is_category = np.zeros(data.x.shape, np.float32), np.zeros(shape, np.int64), np.zeros(shape, bool)
    rows[:, 0], is_category[:, 0] = data.x[:, 0], True
    slot_table = list(range(len(data.tables)))
    for number, table in enumerate(data.tables):
        members = np.flatnonzero(data.x[:, 0] == number)
        fitted = train[data.x[train, 0] == number]
        for cell, column in enumerate(table.features, 1):
            values, seen = data.x[members, cell].astype(float), data.x[fitted, cell].astype(float)
            rows[members, cell], slots = _encode_column(column, values, seen)
            first_slot[number, cell], is_category[number, cell] = len(slot_table), column.kind == "category"
            slot_table += [number] * slots
    return EncodedRows(rows, first_slot, is_category, np.array(slot_table))


def _encode_column(
    column: Column, values: NDArray[np.float64], seen: NDArray[np.float64]
) -> tuple[NDArray[np.float64], int]:
    if column.kind == "category":
        counts = np.bincount(seen.astype(int), minlength=len(column.categories))
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        shared_slot = min(MAX_CATEGORIES, int(np.count_nonzero(counts)))
        return np.minimum(rank, shared_slot)[values.astype(int)].astype(float), min(len(counts), shared_slot + 1)
    seen = seen[~np.isnan(seen)]
    if not len(seen) or seen.min() == seen.max():
        return np.zeros(len(values)), 1
    return np.nan_to_num((values - seen.mean()) / seen.std()), 1


def row_text(data: Dataset, index: int) -> list[str]:
    """A row's features as the user wrote them, near enough."""
    table = data.tables[int(data.x[index, 0])]
    return [_cell_text(column, value) for column, value in zip(table.features, data.x[index, 1:], strict=False)]


def _cell_text(column: Column, value: float) -> str:
    if column.kind == "category":
        return column.categories[int(value)]
    if np.isnan(value):
        return ""
    if column.is_date:
        return f"{EPOCH + timedelta(seconds=round(value * 86_400)):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{value:.10g}"
