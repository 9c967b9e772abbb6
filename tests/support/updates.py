"""Small made-up tables, and the harmful and harmless updates that a model of one may get."""

from dataclasses import dataclass, replace

import numpy as np

NAMES = ["bolt", "nut", "gear", "washer", "spring", "rivet"]
COLUMNS = 5


@dataclass(frozen=True)
class World:
    """Each class is a cloud about its centre. The last centre is of a class that has not come yet."""

    centres: np.ndarray
    shares: np.ndarray

    @classmethod
    def drawn(cls, rng, classes, gap, shares=None):
        """No two centres are nearer than `gap` standard deviations."""
        centres = rng.normal(size=(classes + 1, COLUMNS))
        nearest = (np.linalg.norm(centres[:, None] - centres, axis=2) + 99 * np.eye(classes + 1)).min()
        return cls(centres * gap / nearest, np.append(shares or np.ones(classes), 0))

    @property
    def names(self):
        return NAMES[: len(self.centres) - 1]

    def rows(self, rng, count):
        """Rows with their ids, and their true labels."""
        codes = rng.choice(len(self.shares), count, p=self.shares / self.shares.sum())
        x, names = self.centres[codes] + rng.normal(size=(count, COLUMNS)), [*self.names, "hinge"]
        rows = [
            dict(zip("abcde", row, strict=True)) | {"id": f"p{rng.integers(10**12)}"} for row in x.round(3).tolist()
        ]
        return rows, np.array([names[code] for code in codes], object)


def labelled(rows, labels):
    return [row | {"label": label} for row, label in zip(rows, labels, strict=True)]


def _swapped(labels, names, rng):
    one, other = rng.choice(names, 2, replace=False)
    return np.where(labels == one, other, np.where(labels == other, one, labels))


def _renamed(labels, names, rng):
    renamed = rng.choice(names, rng.integers(1, len(names) + 1), replace=False)
    return np.array([f"type {names.index(label)}" if label in renamed else label for label in labels], object)


def _merged(labels, names, rng):
    return np.where(np.isin(labels, rng.choice(names, 2, replace=False)), "hardware", labels)


def _mistyped(labels, names, rng):
    typed = labels.copy()
    for row in rng.choice(len(labels), rng.choice([5, len(labels) // 3]), replace=False):
        place = rng.integers(len(labels[row]))
        typed[row] = labels[row][: place + 1] + labels[row][place:]
    return typed


def _shuffled(labels, names, rng):
    return rng.permutation(labels)


def _partly_wrong(labels, names, rng):
    wrong = [rng.choice([name for name in names if name != label]) for label in labels]
    return np.where(rng.random(len(labels)) < rng.uniform(0.2, 0.7), wrong, labels)


def _one_as_another(labels, names, rng):
    one, other = rng.choice(names, 2, replace=False)
    return np.where((labels == one) & (rng.random(len(labels)) < rng.uniform(0.4, 1.2)), other, labels)


SPOILS = {
    spoil.__name__[1:]: spoil
    for spoil in (_swapped, _renamed, _merged, _mistyped, _shuffled, _partly_wrong, _one_as_another)
}
"""Each takes true labels, the classes and a generator, and gives wrong labels."""


def changed_world(kind, world, rng):
    """The world that a harmless batch of this kind comes from."""
    if kind == "new class":
        return replace(world, shares=np.append(world.shares[:-1], world.shares.sum() * rng.choice([0.1, 0.5, 100])))
    if kind == "common class":
        return replace(world, shares=world.shares * np.where(np.arange(len(world.shares)) == rng.integers(2), 15, 1))
    if kind == "drift":
        steps = rng.normal(size=world.centres.shape) * 0.25 + rng.normal(size=COLUMNS) * 0.4
        return replace(world, centres=world.centres + steps)
    return world
