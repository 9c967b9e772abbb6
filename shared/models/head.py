"""A version's head: ridge on the index's labelled vectors, its confidence, and what counts as unfamiliar."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import LinearHead, Vectors, fit_ridge
from retentia.shared.models.index import Index

UNFAMILIAR_SHARE = 0.02
_LANDMARKS, _MOST_CALIBRATED = 2048, 4096
_SHARPNESS = np.logspace(-1, 2.5, 57)


@dataclass(frozen=True)
class Head:
    linear: LinearHead
    """It has no classes until there are labels."""
    sharpness: float
    """The scores times this go through a softmax."""
    familiar: float
    """A sample with no neighbour of so high a cosine is unfamiliar."""

    @staticmethod
    def fit(index: Index, widen: int | None, of_base: bool = False) -> tuple["Head", Vectors]:
        """Also gives the scores of each of `index.labelled`, by a head that has not seen it."""
        vectors, labels = index.vectors(index.labelled, of_base), index.labels[index.labelled]
        return calibrated(vectors, labels, widen, _familiar(index), index.families[index.labelled])

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        linear = LinearHead(arrays["classes"], arrays["weights"], arrays.get("widening"))
        return cls(linear, float(arrays["sharpness"]), float(arrays["familiar"]))

    def as_arrays(self) -> dict[str, NDArray[Any]]:
        linear = {"classes": self.linear.classes, "weights": self.linear.weights.astype(np.float32)}
        own = {"widening": self.linear.widening, "sharpness": self.sharpness, "familiar": self.familiar}
        return {name: np.asarray(value) for name, value in (linear | own).items() if value is not None}

    def probabilities(self, vectors: Vectors) -> Vectors:
        """N × `linear.classes`."""
        return np.exp(_log_softmax(self.sharpness * self.linear.scores(vectors)))

    def unfamiliar(self, vectors: Vectors, index: Index, known: Vectors) -> NDArray[np.bool_]:
        """`known` are the index's `landmarks`. Most samples are near one, and only the others need the whole index."""
        far = (vectors @ known.T).max(axis=1, initial=-1) < self.familiar
        if far.any() and len(index) > len(known):
            far[far] = [cosines[0] < self.familiar for _, cosines in index.nearest(vectors[far], 1)]
        return far


def calibrated(
    vectors: Vectors, labels: Indices, widen: int | None, familiar: float, families: Indices | None = None
) -> tuple[Head, Vectors]:
    if not len(labels):
        return Head(LinearHead(labels, vectors.T), 1, familiar), np.empty((0, 0))
    linear, held_out = fit_ridge(vectors, labels, widen, families)
    return Head(linear, _sharpness(held_out, np.searchsorted(linear.classes, labels)), familiar), held_out


def landmarks(index: Index) -> Vectors:
    return index.vectors(np.linspace(0, len(index) - 1, min(len(index), _LANDMARKS)).astype(np.int64))


def _familiar(index: Index) -> float:
    if len(known := landmarks(index)) < 2:
        return -1
    np.fill_diagonal(cosines := known @ known.T, -1)
    return float(np.quantile(cosines.max(axis=1), UNFAMILIAR_SHARE)) - 1e-6


def _sharpness(held_out: Vectors, truth: Indices) -> float:
    """With Platt's soft targets, so that a few labels that are all right do not make it certain."""
    rows = np.flatnonzero(np.bincount(truth)[truth] > 1)  # A class's only sample cannot be got right without itself.
    rows = rows[:: len(rows) // _MOST_CALIBRATED + 1]
    if not len(rows):
        return 1
    doubt, places = 2 / (len(rows) + 2), np.arange(len(rows))
    logs = (_log_softmax(sharpness * held_out[rows]) for sharpness in _SHARPNESS)
    likelihoods = [(1 - doubt) * one[places, truth[rows]].mean() + doubt * one.mean() for one in logs]
    return float(_SHARPNESS[np.argmax(likelihoods)])


def _log_softmax(logits: Vectors) -> Vectors:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
