"""Which labels are likely wrong.

The head is tuned to answer well, and a wrong label beside another of its kind fools it. So its held-out chances are
joined with those of class means, which a few wrong labels hardly move.
"""

from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors, unit
from retentia.shared.models.head import Head
from retentia.shared.models.head.calibration import log_softmax
from retentia.shared.models.head.kernel import can_be_right
from retentia.shared.models.index import Index

_CHUNK, _MOST_TO_FIT = 4096, 4096
_SHARPNESSES, _WRONG_SHARE = np.geomspace(2, 80, 12), 0.1


class Suspicion(NamedTuple):
    """Of the labels that are not the likeliest class, the least likely first."""

    rows: Indices
    guesses: Indices
    confidence: Vectors
    """The guess's chance."""


def suspect_labels(index: Index, head: Head) -> Suspicion:
    rows = index.labelled
    if len(head.classes) < 2:
        return Suspicion(rows[:0], rows[:0], np.empty(0))
    truth = np.searchsorted(head.classes, index.labels[rows])
    # A table's classes are no clouds around a mean, and its trees know them better.
    logs = np.zeros((len(rows), len(head.classes)), np.float32) if head.trees else _by_means(index, rows, truth)
    if head.held_out:
        places, chances = np.searchsorted(rows, head.held_out.rows), head.held_out.chances(len(head.classes))
        unlikely = (1 - chances.sum(axis=1, keepdims=True)).clip(1e-5) / len(head.classes)
        logs[places] = (logs[places] + np.log(chances + unlikely)) / (1 if head.trees else 2)
    logs, every = log_softmax(logs), np.arange(len(rows))
    own, guesses = logs[every, truth], logs.argmax(axis=1)
    found = np.flatnonzero((logs[every, guesses] > own) & can_be_right(truth, index.families[rows]))
    found = found[np.argsort(own[found], kind="stable")]
    return Suspicion(rows[found], head.classes[guesses[found]], np.exp(logs[found, guesses[found]]))


def _by_means(index: Index, rows: Indices, truth: Indices) -> Vectors:
    """Log chances by linear discriminants, where the samples that seem mislabelled at first hardly count."""
    vectors, families = index.vectors(rows), index.families[rows]
    vectors = unit(vectors - vectors.mean(axis=0))
    seems_right = _cosines(vectors, truth, families, np.ones(len(rows))).argmax(axis=1) == truth
    weights, some = (0.05 + seems_right).astype(np.float32), slice(None, None, len(rows) // _MOST_TO_FIT + 1)
    means = _sums(vectors, truth, weights) / np.bincount(truth, weights)[:, None].astype(np.float32)
    errors = (vectors[some] - means[truth[some]]) * np.sqrt(weights[some, None])
    spreads, directions = np.linalg.eigh(errors.T @ errors)
    whitened = unit(vectors @ (directions / np.sqrt(spreads.clip(0) + spreads.mean() + 1e-9)))
    cosines = _cosines(whitened, truth, families, weights)

    def likelihood(sharpness: float) -> float:
        own = np.take_along_axis(log_softmax(sharpness * cosines[some]), truth[some, None], 1)
        return float(np.log((1 - _WRONG_SHARE) * np.exp(own) + _WRONG_SHARE / len(means)).sum())

    return log_softmax(float(max(_SHARPNESSES, key=likelihood)) * cosines)


def _cosines(vectors: Vectors, truth: Indices, families: Indices, weights: Vectors) -> Vectors:
    """To each class's mean. A sample's own class lacks its family."""
    sums, kin = _sums(vectors, truth, weights), np.unique(families * (truth.max() + 1) + truth, return_inverse=True)[1]
    cosines, of_kin = vectors @ unit(sums).T, _sums(vectors, kin, weights)
    for start in range(0, len(truth), _CHUNK):
        part = np.arange(start, min(start + _CHUNK, len(truth)))
        cosines[part, truth[part]] = np.einsum("ij,ij->i", vectors[part], unit(sums[truth[part]] - of_kin[kin[part]]))
    return cosines


def _sums(vectors: Vectors, groups: Indices, weights: Vectors) -> Vectors:
    from scipy.sparse import csr_array  # Slow to import.

    return csr_array((weights.astype(np.float32), (groups, np.arange(len(groups))))) @ vectors
