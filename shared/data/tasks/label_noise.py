"""Making a stream harder on purpose: fewer labels, wrong labels, and tasks that run into each other.

The tasks are cut first, and only training samples are touched.
"""

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.data.sampling import some_of_each
from retentia.shared.spec.data import DataOptions

_FEW, _NOISE, _OVERLAP = 4, 5, 6  # Their random streams, after those of the split.


def few_labels(y: Indices, trains: list[Indices], options: DataOptions) -> Indices:
    y = y.copy()
    for number, train in enumerate(trains if options.labelled else []):
        rng = np.random.default_rng([options.seed, number, _FEW])
        y[np.setdiff1d(train, some_of_each(train, y, options.labelled or 0, rng))] = UNLABELLED
    return y


def wrong_labels(y: Indices, trains: list[Indices], choices: list[list[int]], options: DataOptions) -> Indices:
    """Each wrong label is any other of its task's `choices`."""
    y = y.copy()
    for number, (train, classes) in enumerate(zip(trains, map(np.sort, choices), strict=True)):
        rng, labelled = np.random.default_rng([options.seed, number, _NOISE]), train[y[train] != UNLABELLED]
        if len(classes) > 1:
            chosen = rng.permutation(labelled)[: round(options.label_noise * len(labelled))]
            places = np.searchsorted(classes, y[chosen]) + rng.integers(1, len(classes), len(chosen))
            y[chosen] = classes[places % len(classes)]
    return y


def by_given_label(y: Indices, trains: list[Indices], classes: list[list[int]]) -> list[Indices]:
    """A mislabelled sample goes to the task of its label, as in real data and in PuriDivER's."""
    labelled = np.concatenate([train[y[train] != UNLABELLED] for train in trains])
    return [
        np.union1d(train[y[train] == UNLABELLED], labelled[np.isin(y[labelled], own)])
        for train, own in zip(trains, classes, strict=True)
    ]


def overlapping(trains: list[Indices], options: DataOptions) -> list[Indices]:
    if len(trains) < 2 or not options.task_overlap:
        return trains
    parts: list[list[Indices]] = [[] for _ in trains]
    for number, train in enumerate(trains):
        order = np.random.default_rng([options.seed, number, _OVERLAP]).permutation(train)
        given, kept = np.split(order, [min(round(options.task_overlap * len(train)), len(train) - 1)])
        for offset, part in enumerate([kept, *np.array_split(given, len(trains) - 1)]):
            parts[(number + offset) % len(trains)].append(part)
    return [np.sort(np.concatenate(own)) for own in parts]
