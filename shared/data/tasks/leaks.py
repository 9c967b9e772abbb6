"""Signs that a score would be too good to be true."""

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, listed

_ROWS_LOOKED_AT = 20_000
_FEWEST_ROWS = 30
_LEFT_OF_ERRORS = 0.02


def leak_warnings(data: Dataset, train: Indices, test: Indices, copies: Indices) -> list[str]:
    found = []
    if len(copies):
        found.append(
            f"{len(copies):,} of {len(test):,} test samples are copies of training samples, or of one group with some, "
            f"which raises the scores: {listed(data.ids[copies].tolist())}. The score without them is given too."
        )
    if leaking := _leaking_features(data, train):
        found.append(
            f"The label can be read off {listed(leaking)}. If that is the label again, ignore it in data.columns."
        )
    return found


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
