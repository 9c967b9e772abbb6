"""Signs that a score would be too good to be true."""

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, listed

_ROWS_LOOKED_AT = 20_000
_FEWEST_ROWS = 30
_LEFT_OF_ERRORS = 0.02
_CHANCE_COPIES = 0.04  # Real tables have a few equal rows, such as visits on which nothing was done.


def leak_warnings(data: Dataset, train: Indices, test: Indices) -> list[str]:
    found = []
    copies = _copies(data, train, test)
    if len(copies) > (max(2, _CHANCE_COPIES * len(test)) if data.tables else 0):
        found.append(
            f"{len(copies):,} of {len(test):,} test samples are copies of training samples, which raises the scores: "
            f"{listed(copies)}."
        )
    if leaking := _leaking_features(data, train):
        found.append(
            f"The label can be read off {listed(leaking)}. If that is the label again, ignore it in data.columns."
        )
    return found


def _copies(data: Dataset, train: Indices, test: Indices) -> list[str]:
    if data.tables:  # Rows of a few coarse columns repeat by nature.
        sample = data.x[train[:_ROWS_LOOKED_AT]]
        if max(len(np.unique(column)) for column in sample.T) < max(_FEWEST_ROWS, len(sample) / 5):
            return []
    x = np.asarray(data.x) if isinstance(data.x, np.memmap) else data.x  # Which is slow to index.
    held_out = [hash(x[index].tobytes()) for index in test.tolist()]
    shared = set(held_out).intersection(hash(x[index].tobytes()) for index in train.tolist())
    return [data.ids[index] for index, content in zip(test.tolist(), held_out, strict=True) if content in shared]


def _leaking_features(data: Dataset, train: Indices) -> list[str]:
    names = []
    for number, table in enumerate(data.tables):
        rows = train[(data.x[train, 0] == number) & (data.y[train] != UNLABELLED)]
        rows = rows[:: len(rows) // _ROWS_LOOKED_AT + 1]
        y = np.unique(data.y[rows], return_inverse=True)[1]
        if len(rows) >= _FEWEST_ROWS and (by_majority := len(y) - np.bincount(y).max()) >= _FEWEST_ROWS / 3:
            columns = enumerate(table.features, 1)
            names += [
                repr(c.name) for at, c in columns if _errors(data.x[rows, at], y) <= _LEFT_OF_ERRORS * by_majority
            ]
    return names


def _errors(values: NDArray[np.generic], y: Indices) -> int:
    """About how many labels the best rule on this one column gets wrong."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= len(y) / 5:
        pairs, counts = np.unique(codes * (y.max() + 1) + y, return_counts=True)
        best = np.zeros(len(distinct), np.int64)
        np.maximum.at(best, pairs // (y.max() + 1), counts)
        return int(len(y) - best.sum())
    # Equal values are shuffled, or a file sorted by its label would pass for one that is told by them.
    order = np.lexsort((np.random.default_rng(0).random(len(y)), codes))
    return int(np.count_nonzero(np.diff(y[order])) - y.max()) // 2
