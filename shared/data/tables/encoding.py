"""From table rows to a network's input, with statistics from the training rows alone.

The input has a block of slots for each table in turn, whose first marks the row as that table's. One linear layer over
it is therefore a separate first layer per table. Rows stay compact, a cell per original column, until a batch is
expanded.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Column, Dataset, Indices, Table
from retentia.shared.data.tables.values import EPOCH

_KNOTS = 64
MAX_CATEGORIES = 64  # Rarer ones share a last slot, so that a column of names cannot exhaust memory.
NO_SLOT = -1


@dataclass(frozen=True)
class Encoding:
    """Each array is by table and cell. Cell 0 is the table's number."""

    first_slot: Indices
    is_category: NDArray[np.bool_]
    centre: NDArray[np.float64]
    gain: NDArray[np.float64]
    """A number is standardised as (value − centre) × gain."""
    knots: NDArray[np.float64]
    levels: NDArray[np.float64]
    """The broken line that takes a standardised number to the normal score of its rank."""
    categories: dict[tuple[int, int], Indices]
    """The codes that have a slot of their own, most frequent first."""
    slot_table: Indices
    """The table that each slot belongs to."""
    places: Indices | None = None
    """Once a model's table has grown: where in the network's input each slot lies, or NO_SLOT. Late ones come last."""
    late_slots: int = 0

    def apply(self, x: NDArray[np.float64]) -> NDArray[np.float32]:
        """Rows of `Dataset.x`, with numbers standardised and categories numbered by frequency."""
        rows, table = np.empty(x.shape, np.float32), x[:, 0].astype(int)
        for cell in range(x.shape[1]):
            rows[:, cell] = np.nan_to_num((x[:, cell] - self.centre[table, cell]) * self.gain[table, cell])
        return self._rank_categories(x, rows)

    def ranked(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rows with their categories numbered and their numbers as they are, as an exported encoder takes them."""
        return self._rank_categories(x, x.copy())

    def _rank_categories(self, x: NDArray[np.float64], rows: NDArray[Any]) -> NDArray[Any]:
        table = x[:, 0].astype(int)
        for (number, cell), frequent in self.categories.items():
            codes = x[table == number, cell].astype(int)
            rank = np.full(max(codes.max(initial=0), frequent.max()) + 1, len(frequent))
            rank[frequent] = np.arange(len(frequent))
            rows[table == number, cell] = rank[codes]
        return rows


def fit_encoding(data: Dataset, train: list[Indices]) -> Encoding:
    """Each table is measured on the first of the `train` groups that has rows of it."""
    shape = (len(data.tables), data.x.shape[1])
    first_slot, is_category = np.zeros(shape, np.int64), np.zeros(shape, bool)
    centre, gain, categories, slot_table = np.zeros(shape), np.ones(shape), {}, list[int]()
    knots, levels = np.zeros((2, *shape, _KNOTS))
    for number, table in enumerate(data.tables):
        fitted = next((rows for group in train if len(rows := group[data.x[group, 0] == number])), train[0][:0])
        first_slot[number], is_category[number, 0] = len(slot_table), True  # Padding cells add 0 to the marker.
        first_slot[number, 0] -= number
        slot_table.append(number)
        for cell, column in enumerate(table.features if len(fitted) else [], 1):
            seen = data.x[fitted, cell].astype(float)
            first_slot[number, cell], is_category[number, cell] = len(slot_table), column.kind == "category"
            slot_table.append(number)
            if column.kind == "category":
                counts = np.bincount(seen.astype(int))
                frequent = np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, np.count_nonzero(counts))]
                categories[number, cell] = frequent
                slot_table += [number] * len(frequent)
            elif len(seen := seen[~np.isnan(seen)]) and seen.min() < seen.max():
                centre[number, cell], gain[number, cell] = seen.mean(), 1 / seen.std()
                knots[number, cell], levels[number, cell] = normal_scores((seen - seen.mean()) / seen.std())
            else:
                centre[number, cell], gain[number, cell] = seen[0] if len(seen) else 0, 0
    return Encoding(first_slot, is_category, centre, gain, knots, levels, categories, np.array(slot_table))


def normal_scores(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The knots and levels that map values to standardised normal scores. Equal values share their middle rank."""
    from scipy.special import ndtr, ndtri  # Slow to import, and the API never needs it.

    ordered = np.sort(values)
    knots = np.quantile(ordered, [0, *ndtr(np.linspace(-3, 3, _KNOTS - 2)), 1], method="nearest")
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")) / (2 * len(ordered))
    levels = ndtri(ranks.clip(1e-3, 1 - 1e-3))
    scores = np.interp(values, knots, levels)
    return knots, (levels - scores.mean()) / scores.std()


def cells_of(tables: list[Table], row: NDArray[np.float64]) -> list[str]:
    """A row's features as the user wrote them, near enough."""
    table = tables[int(row[0])]
    return [cell_text(column, value) for column, value in zip(table.features, widened(row, table)[1:], strict=False)]


def widened(row: NDArray[np.float64], table: Table) -> NDArray[np.float64]:
    """A row from before the table had all its features, with the later ones missing. In a category that is code 0."""
    late = table.features[len(row) - 1 :]
    return np.append(row, [0 if column.kind == "category" else np.nan for column in late]) if late else row


def cell_text(column: Column, value: float) -> str:
    if column.kind == "category":
        return column.categories[int(value)]
    if np.isnan(value):
        return ""
    if column.is_date:
        return f"{EPOCH + timedelta(seconds=round(value * 86_400)):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{value:.10g}"
