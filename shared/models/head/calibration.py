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
    # Classes × rows, since NumPy is slow along a short last axis.
    centred, each = np.ascontiguousarray(held_out[rows].T, float), np.arange(len(rows))
    centred -= centred.mean(axis=0)
    log_gains = -np.log(np.square(centred).sum(axis=0) + _LEAST_SPREAD) / 2

    def made(values: NDArray[Any]) -> Calibration:
        return Calibration(float(np.exp(values[0])), float(values[1]), values[2] * log_shares)

    def loss(values: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """With its gradient. It is mostly of whether the answer is right, which is what its confidence is read as.

        Platt's soft targets keep a few labels that are all right from making it certain.
        """
        scaled, doubt = centred * np.exp(values[0] + values[1] * log_gains), 1 / (len(rows) + 2)
        logs = log_softmax(scaled + values[2] * log_shares[:, None], axis=0)
        chances, top, own = np.exp(logs), (logs.argmax(axis=0), each), (truth[rows], each)
        is_right, rest = np.where(top[0] == own[0], 1 - doubt, doubt), 1 + 1e-9 - chances[top]
        gain = np.sum(is_right * logs[top] + (1 - is_right) * np.log(rest) + logs[own] / 4)

        by_top = is_right - (1 - is_right) * chances[top] / rest
        by_logit = chances * -(by_top + 1 / 4)
        by_logit[top] += by_top
        by_logit[own] += 1 / 4
        by_scale = (by_logit * scaled).sum(axis=0)
        slopes = np.array([by_scale.sum(), by_scale @ log_gains, by_logit.sum(axis=1) @ log_shares])
        return (np.square(values - usual).sum() - gain) / len(rows), (2 * (values - usual) - slopes) / len(rows)

    if not len(rows) or classes < 2:
        return made(usual)
    return made(minimize(loss, usual, method="L-BFGS-B", jac=True, bounds=[(-4, 4), (0, 1), (-1, 1)], tol=1e-4).x)


def log_softmax(logits: Vectors, axis: int = -1) -> Vectors:
    shifted = logits - logits.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))
