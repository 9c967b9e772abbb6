"""From kernel ridge's scores to chances that are right as often as they say."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.head.graph import Graph

_LEAST_SPREAD = 0.003
_MOST_SCORES, _FEWEST_ROWS = 200_000, 500


class Calibration(NamedTuple):
    """softmax(sharpness × scores ÷ spread ** evenness + bias), where spread is that of a sample's own scores.

    A sample that lies far from every label has low scores throughout, which says less than their order does.
    """

    sharpness: float
    evenness: float
    bias: Vectors
    """For each class, from its share of the labels."""

    def log_chances(self, scores: Vectors) -> Vectors:
        centred = scores - scores.mean(axis=1, keepdims=True)
        spread = np.square(centred).sum(axis=1, keepdims=True) + _LEAST_SPREAD
        return log_softmax(centred * (self.sharpness * spread ** (-self.evenness / 2)) + self.bias)

    def add_to(self, graph: Graph, scores: str) -> str:
        centred = graph("Sub", scores, graph("ReduceMean", scores, [1]))
        spread = graph("Add", graph("ReduceSumSquare", centred, [1]), _LEAST_SPREAD)
        gain = graph("Mul", graph("Pow", spread, -self.evenness / 2), self.sharpness)
        return graph("Softmax", graph("Add", graph("Mul", centred, gain), self.bias))


def calibrated(held_out: Vectors, truth: Indices, is_fair: NDArray[np.bool_]) -> Calibration:
    """Fitted to the `is_fair` rows. With few or none, it stays near what suits one label a class."""
    from scipy.optimize import minimize  # Slow to import.

    classes, rows = held_out.shape[1], np.flatnonzero(is_fair)
    log_shares = np.log(np.bincount(truth, minlength=classes) / len(truth))
    usual = np.array([np.log(1.62 * np.log(max(classes, 2))), 0.8, 0])
    rows = np.random.default_rng(0).permutation(rows)[: max(_FEWEST_ROWS, _MOST_SCORES // classes)]
    scores, own = held_out[rows].astype(np.float64), (np.arange(len(rows)), truth[rows])

    def made(values: NDArray[Any]) -> Calibration:
        return Calibration(float(np.exp(values[0])), float(values[1]), (values[2] * log_shares).astype(scores.dtype))

    def loss(values: NDArray[Any]) -> float:
        """Mostly of whether the answer is right, which is what its confidence is read as.

        Platt's soft targets keep a few labels that are all right from making it certain.
        """
        logs, doubt = made(values).log_chances(scores), 1 / (len(rows) + 2)
        top, is_right = logs.max(axis=1), np.where(logs.argmax(axis=1) == own[1], 1 - doubt, doubt)
        of_answers = -np.mean(is_right * top + (1 - is_right) * np.log1p(1e-9 - np.exp(top)))
        return float(of_answers - logs[own].mean() / 4 + np.square(values - usual).sum() / len(rows))

    if not len(rows) or classes < 2:
        return made(usual)
    return made(minimize(loss, usual, method="L-BFGS-B", bounds=[(-4, 4), (0, 1), (-1, 1)], tol=1e-4).x)


def log_softmax(logits: Vectors) -> Vectors:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
