"""A table's columns in bins, by which requests are compared with the rows that were learned."""

from collections import Counter
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.description import DataDescription
from retentia.shared.data.tables.encoding import MAX_CATEGORIES, cell_text
from retentia.shared.models.records import Reply
from retentia.shared.models.watch.tallies import Tally

MOVED = 0.25
"""The population stability index from which a column is usually said to have moved."""
_BINS = MAX_CATEGORIES + 1
_DECILES = np.array([NormalDist().inv_cdf(tenth / 10) for tenth in range(1, 10)])
_MISSING = len(_DECILES) + 1
_NUDGE = 1e-4  # Of a standard deviation, so that rounding never moves a value that is itself an edge.


class ColumnShift(Reply):
    name: str
    index: float
    """The population stability index, less what chance would give."""
    has_moved: bool
    is_date: bool
    most: str
    """The values whose share has changed most."""
    learned: float
    asked: float
    """Their share, in percent."""


def binned(rows: NDArray[Any], description: DataDescription) -> Counter[int]:
    """Of rows as the encoder takes them. A number's bins are about its deciles, and a category is a bin."""
    counts = Counter[int]()
    for cell, edges in _edges(description):
        values = rows[:, cell]
        bins = values if edges is None else np.where(np.isnan(values), _MISSING, np.searchsorted(edges, values))
        found, sizes = np.unique(bins.astype(int).clip(0, _BINS - 1) + cell * _BINS, return_counts=True)
        counts.update(dict(zip(found.tolist(), sizes.tolist(), strict=True)))
    return counts


def shifts(asked: Tally, learned: Tally, description: DataDescription) -> list[ColumnShift]:
    """The columns that both have, the most changed first."""
    found = []
    for cell, edges in _edges(description):
        counts = np.array([[one.cells[cell * _BINS + at] for at in range(_BINS)] for one in (asked, learned)])
        if (sizes := counts.sum(axis=1)).all():
            used = np.flatnonzero(counts.any(axis=0))
            ours, theirs = (counts[:, used] + 0.5) / (sizes[:, None] + len(used) / 2)
            by_chance = (len(used) - 1) * (1 / sizes).sum()
            index = max(0, (ours - theirs) @ np.log(ours / theirs) - by_chance)
            most, column = int(used[np.abs(ours - theirs).argmax()]), description.tables[0].features[cell - 1]
            shares = dict(zip(("asked", "learned"), 100 * counts[:, most] / sizes, strict=True))
            has_moved = index >= MOVED and index >= 3 * by_chance + 12 / sizes.min()
            own = {"name": column.name, "is_date": column.is_date, "most": _named(description, cell, edges, most)}
            found.append(ColumnShift(index=index, has_moved=has_moved, **own, **shares))
    return sorted(found, key=lambda one: -one.index)


def _edges(description: DataDescription) -> Iterator[tuple[int, NDArray[Any] | None]]:
    """Each column's cell, and for a number the upper ends of its bins."""
    if encoding := description.encoding:
        for cell in range(1, encoding.centre.shape[1]):
            gain, centre = encoding.gain[0, cell], encoding.centre[0, cell]
            nearest = np.abs(encoding.levels[0, cell][:, None] - _DECILES).argmin(axis=0)
            edges = (encoding.knots[0, cell, nearest] + _NUDGE) / gain + centre if gain else np.array([centre])
            yield cell, None if encoding.is_category[0, cell] else np.unique(edges)


def _named(description: DataDescription, cell: int, edges: NDArray[Any] | None, place: int) -> str:
    column = description.tables[0].features[cell - 1]
    if edges is None:
        assert description.encoding
        codes = description.encoding.categories.get((0, cell), ())
        return cell_text(column, codes[place]) if place < len(codes) else "new or rare categories"
    if place == _MISSING:
        return "missing values"
    unit = _NUDGE / (description.encoding.gain[0, cell] or np.inf) if description.encoding else 0
    ends = [
        cell_text(column, edge - unit if column.is_date else round(float(f"{edge - unit:.4g}"), 9)) for edge in edges
    ]
    words = [f"over {ends[min(place, len(ends)) - 1]}"] * (place > 0) + [
        f"up to {end}" for end in ends[place : place + 1]
    ]
    return ", ".join(words)
