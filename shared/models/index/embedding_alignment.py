"""Aligning stored vectors with an encoder that has moved, once their images are gone."""

from typing import NamedTuple

import numpy as np

from retentia.shared.models.classifiers import Vectors, unit

PENALTIES = np.logspace(-4, 0, 9).tolist()


class Alignment(NamedTuple):
    """The map from an old encoder's vectors to a new one's: new = unit(old @ weights + bias)"""

    weights: Vectors
    bias: Vectors

    def apply(self, vectors: Vectors) -> Vectors:
        return unit(vectors @ self.weights + self.bias)

    def mean_cosine(self, old: Vectors, new: Vectors) -> float:
        return float((self.apply(old) * new).sum(axis=1).mean())


def fit_alignment(old: Vectors, new: Vectors, shares: Vectors, penalty: float) -> Alignment:
    """An affine map by weighted ridge, shrunk towards the identity."""
    shares, identity = (shares / shares.sum())[:, None].astype(np.float64), np.eye(old.shape[1])
    centre, shift = (shares * old).sum(axis=0), (shares * (new - old)).sum(axis=0)
    spread, moments = ((shares * (old - centre)).T @ other for other in (old - centre, new - old - shift))
    change = np.linalg.solve(spread + penalty * max(np.trace(spread) / len(spread), 1e-12) * identity, moments)
    return Alignment((identity + change).astype(np.float32), (shift - centre @ change).astype(np.float32))
