"""Boosted trees on a table's columns, in which recent rows count for more as far as the model's record bears out.

There are trees for each of a few horizons, from all rows alike to the last few. Each batch is predicted by all of them
before it is learned, and the record of their losses decides how they are mixed, and how sure the mixture is.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.inference.rewriting import INPUT
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.head.calibration import log_softmax
from retentia.shared.models.head.forest import Forest, Rows, grown
from retentia.shared.models.head.graph import Graph

MOST_CLASSES, FEWEST_ROWS = 20, 60
"""Each class has trees of its own, and each leaf needs some rows."""
_HALF_LIVES = np.array([np.inf, 1, 1 / 4, 1 / 16])
"""In batches."""
_SHORTEST_HALF_LIFE, _LEAST_WEIGHT, _FOLDS, _FLOOR = 150, 0.02, 3, 1e-6
_MIXES = np.array([mix for mix in product(range(5), repeat=len(_HALF_LIVES)) if sum(mix) == 4]) / 4
_POWERS = np.linspace(0.4, 1.2, 9)
_DOUBTS = 4 * (_MIXES[:, :1] < 1) + 20 * np.square(_POWERS - 1)
"""What the record must outweigh, for each mix and power: the belief that all rows count alike, and no change."""
_MEMORY, _MOST_EVIDENCE, _MOST_SCORED = 0.8, 150, 2000


@dataclass(frozen=True)
class Trees:
    forests: list[list[Forest]]
    """For each horizon, one for each fold. Horizons that are too short for the data are left off the end."""
    power: float
    """To this power, the chances suit held-out rows."""
    record: Vectors
    """The log loss of each mix and further power on past batches. Old ones fade."""

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        def forest(horizon: int, fold: int) -> Forest:
            return Forest(*(arrays[f"{horizon}.{fold}.{name}"] for name in Forest._fields))

        horizons = range(int(arrays["horizons"]))
        forests = [[forest(horizon, fold) for fold in range(_FOLDS)] for horizon in horizons]
        return cls(forests, float(arrays["power"]), arrays["record"])

    def as_arrays(self) -> dict[str, Any]:
        return {"horizons": len(self.forests), "power": self.power, "record": self.record} | {
            f"{horizon}.{fold}.{name}": array
            for horizon, folds in enumerate(self.forests)
            for fold, forest in enumerate(folds)
            for name, array in forest._asdict().items()
        }

    def mixture(self) -> tuple[Vectors, float]:
        """Each horizon's share, and the power: their means, where each choice counts by how well it has done."""
        if not self.record.any():
            return np.eye(len(self.forests))[0], self.power
        beliefs = np.exp(log_softmax(-(self.record + _DOUBTS).ravel())).reshape(self.record.shape)
        shares = beliefs.sum(axis=1) @ _MIXES @ np.eye(len(self.forests))[self._stand_ins]
        return shares, self.power * float(beliefs.sum(axis=0) @ _POWERS)

    def add_to(self, graph: Graph) -> str:
        shares, power = self.mixture()
        parts = [graph("Mul", own, share) for own, share in zip(self._by_horizon(graph), shares, strict=True)]
        return graph("Softmax", graph("Mul", graph("Log", graph("Add", graph("Sum", *parts), _FLOOR)), power))

    def record_after(self, rows: Rows, codes: Indices) -> Vectors:
        """The record with one more batch, which these trees have not seen."""
        graph, some = Graph(), slice(None, None, len(codes) // _MOST_SCORED + 1)
        for horizon, chances in enumerate(self._by_horizon(graph)):
            graph.output(str(horizon), chances, np.float32, len(self.forests[0][0].base))
        by_horizon = np.stack(graph.runner(input=np.float64)(rows[some]))[self._stand_ins]
        losses = [_losses(np.tensordot(mix, by_horizon, 1), codes[some], self.power * _POWERS) for mix in _MIXES]
        evidence = min(len(codes) / 4, _MOST_EVIDENCE)  # Rows of one batch are alike, so they count for less.
        return _MEMORY ** (evidence / _MOST_EVIDENCE) * self.record + evidence * np.array(losses)

    @property
    def _stand_ins(self) -> Indices:
        return np.arange(len(_HALF_LIVES)).clip(max=len(self.forests) - 1)

    def _by_horizon(self, graph: Graph) -> list[str]:
        rows = graph("Cast", INPUT, to=1)  # To float32, as the trees were grown on.
        return [graph("Mean", *(forest.add_to(graph, rows) for forest in folds)) for folds in self.forests]


class TreesFit(NamedTuple):
    trees: Trees
    chances: Vectors
    """Of each row, by the trees that have not seen its family."""
    timeless: Vectors
    """The same, by the trees to which all rows count alike."""


def fit_trees(
    rows: Rows, is_category: NDArray[np.bool_], codes: Indices, folds: Indices, classes: int, batch: float, record: Any
) -> TreesFit:
    """The rows are in order of arrival, and `batch` of them usually come at once. Rows with equal `folds` go together.

    The forests that each leave out a fold are the model itself, so holding out costs no further fit.
    """
    ages, fold_of = np.arange(len(codes))[::-1], folds % _FOLDS
    half_lives = batch * _HALF_LIVES[batch * _HALF_LIVES >= _SHORTEST_HALF_LIFE]
    forests, held_out = list[list[Forest]](), np.empty((len(half_lives), len(codes), classes), np.float32)
    for half_life, own in zip(half_lives, held_out, strict=True):
        weights = 0.5 ** (ages / half_life)
        forests.append([])
        for fold in range(_FOLDS):
            used = np.flatnonzero((fold_of != fold) & (weights >= _LEAST_WEIGHT))
            forests[-1].append(forest := grown(rows[used], is_category, codes[used], weights[used], classes))
            own[fold_of == fold] = forest.chances(rows[fold_of == fold])
    power = float(_POWERS[np.argmin(_losses(held_out[0], codes, _POWERS))])
    trees = Trees(forests, power, np.zeros_like(_DOUBTS) if record is None else record)
    shares, mixed_power = trees.mixture()
    mixed = _raised(np.tensordot(shares, held_out, 1), mixed_power)
    return TreesFit(trees, mixed, _raised(held_out[0], power))


def _raised(chances: Vectors, power: float) -> Vectors:
    return np.exp(log_softmax(power * np.log(chances + _FLOOR)), dtype=np.float32)


def _losses(chances: Vectors, codes: Indices, powers: Vectors) -> list[float]:
    """The mean log loss under each power. A sure miss costs no more than a bad one, so that no one row decides."""
    logs, own = np.log(chances + _FLOOR), (np.arange(len(codes)), codes)
    return [-float(log_softmax(power * logs)[own].clip(-7).mean()) for power in powers]
