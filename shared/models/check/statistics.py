"""The intervals that the release check goes by."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.records import Comparison

Flags = NDArray[np.bool_]


class Answers(NamedTuple):
    """Labels, and what a head that has not seen them makes of their samples."""

    labels: Indices
    chances: Vectors
    """A column for each of the model's classes."""

    @classmethod
    def of(cls, labels: Indices, chances: Vectors, columns: Indices, classes: int) -> "Answers":
        """From a head's own columns."""
        (wide := np.zeros((len(labels), classes), np.float32))[:, columns] = chances
        return cls(labels, wide)

    def at(self, rows: Indices | Flags) -> "Answers":
        return Answers(self.labels[rows], self.chances[rows])

    @property
    def guesses(self) -> Indices:
        return self.chances.argmax(axis=1) if self.chances.size else self.labels

    @property
    def right(self) -> Flags:
        return self.guesses == self.labels


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def critical(among: int = 1, risk: float = 0.025) -> float:
    """How many standard errors make a one-sided bound, widened by Bonferroni for so many tests."""
    return NormalDist().inv_cdf(1 - risk / max(1, among))


def compare(subject: str, ours: Flags, theirs: Flags, among: int = 1) -> Comparison:
    """Agresti and Min's 95% interval for paired shares."""
    n, won, lost = len(ours) + 2, (ours & ~theirs).sum() + 0.5, (theirs & ~ours).sum() + 0.5
    margin = critical(among) * np.sqrt(won + lost - (won - lost) ** 2 / n) / n
    low, high = (100 * float(np.clip((won - lost) / n + side * margin, -1, 1)) for side in (-1, 1))
    return Comparison(
        subject=subject, n=len(ours), candidate=100 * ours.mean(), other=100 * theirs.mean(), low=low, high=high
    )


def share(flags: Flags, z: float = 1.96) -> Estimate:
    """With Wilson's interval."""
    if not (n := len(flags)):
        return Estimate(0, 0, 1)
    value = float(flags.mean())
    centre, margin = value + z**2 / (2 * n), z * np.sqrt(value * (1 - value) / n + z**2 / (4 * n**2))
    return Estimate(value, *(float((centre + side * margin) / (1 + z**2 / n)) for side in (-1, 1)))


def ranking(groups: list[tuple[Vectors, Vectors]], z: float) -> Estimate:
    """ROC-AUC: how often a score from a group's first array is above one from its second. Chance gives a half."""
    if not (groups := [(these, np.sort(those)) for these, those in groups if len(these) and len(those)]):
        return Estimate(0.5, 0, 1)
    wins = [
        (np.searchsorted(those, these) + np.searchsorted(those, these, side="right")).mean() / (2 * len(those))
        for these, those in groups
    ]
    sizes = np.array([(len(these), len(those)) for these, those in groups])
    weights = sizes[:, 0] / sizes[:, 0].sum()
    value, margin = float(weights @ wins), z * float(np.square(weights) @ (1 / sizes).sum(axis=1) / 12) ** 0.5
    return Estimate(value, value - margin, value + margin)


def class_rankings(answers: Answers, classes: Indices, z: float) -> Estimate:
    """How well each of these classes' chances rank its own samples above the others."""
    columns = ((answers.chances[:, label], answers.labels == label) for label in classes)
    return ranking([(column[own], column[~own]) for column, own in columns], z)
