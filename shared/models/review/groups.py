"""Possible new classes: unlabelled samples that lie together, and apart from the labelled ones.

Smoothed vectors are clustered into a tree, by Ward's method. A branch is offered if it is too large to lack labels by
chance. The work is bounded, however large the index.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors, unit
from retentia.shared.models.head.smoothing import Neighbourhood
from retentia.shared.models.index import Index

_FEWEST, _LABELLED_SHARE, _CORE, _SMOOTHING = 8, 0.05, 0.6, 0.7
_MOST_UNLABELLED, _MOST_LABELLED, _MOST_LOOKED_AT, _CELLS = 2400, 1200, 12_000, 512


class _Branch(NamedTuple):
    node: int
    start: int
    end: int
    """Its leaves, among all in the tree's order."""


def new_groups(index: Index, rows: Indices, more: Vectors | None = None) -> list[Indices]:
    """Among these unlabelled rows, and `more` vectors, whose places follow the index's. The best group comes first,
    and in each the most typical sample. Its fringe is left out, as that is where other classes stray in."""
    more, rng = index.vectors(rows[:0]) if more is None else more, np.random.default_rng(0)
    if len(rows) + len(more) < _FEWEST:
        return []
    newest = len(rows) - min(len(rows), _MOST_LOOKED_AT // 2)
    rows = np.append(_some(rows[:newest], _MOST_LOOKED_AT // 2, rng), rows[newest:])
    labelled, places = _some(index.labelled, _MOST_LOOKED_AT, rng), np.append(rows, len(index) + np.arange(len(more)))
    ours, theirs = np.concatenate([index.vectors(rows), more]), index.vectors(labelled)
    centre = (ours.sum(axis=0) + theirs.sum(axis=0)) / (len(ours) + len(theirs))
    ours, theirs = unit(ours - centre), unit(theirs - centre)
    least, means = _least_size(len(ours), index.labels[labelled]), _class_means(theirs, index.labels[labelled])
    apart = _usual_gap(means)

    chosen = _least_labelled(ours, theirs, rng)
    vectors = np.concatenate([ours[chosen], _nearest(theirs, ours[chosen])])
    found = []
    for members in _joined(vectors, list(_branches(vectors, len(chosen), least, apart)), apart):
        own = vectors[members]
        typical = np.einsum("ij,ij->i", own, unit(own.sum(axis=0) - own))
        core = members[np.argsort(-typical, kind="stable")[: max(_FEWEST, int(_CORE * len(members)))]]
        is_a_class = (means @ unit(own.sum(axis=0))).max(initial=0) > (1 + apart) / 2  # It lies in the midst of one.
        if not is_a_class:
            found.append((np.sqrt(len(members)) * typical.mean(), places[chosen[core]]))
    return [group for _, group in sorted(found, key=lambda one: -one[0])]


def _some(rows: Indices, most: int, rng: np.random.Generator) -> Indices:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _least_size(unlabelled: int, labels: Indices) -> float:
    """That from which a part of a known class would hardly be without labels; but no more than most of a class."""
    if not len(labels):
        return _FEWEST
    rarity = max(3, np.log(unlabelled / 60))  # The more samples, the more branches there are for chance to work on.
    by_chance = rarity / np.log1p(len(labels) / unlabelled)
    least = max(by_chance, _FEWEST - 1 + by_chance / 2)  # Small branches are the most numerous, so their bar is higher.
    return max(_FEWEST, min(least, 0.75 * unlabelled / len(np.unique(labels))))


def _class_means(vectors: Vectors, labels: Indices) -> Vectors:
    return unit(
        np.array([vectors[labels == label].sum(axis=0) for label in np.unique(labels)]).reshape(-1, vectors.shape[1])
    )


def _usual_gap(means: Vectors) -> float:
    """The cosine between the means of a known class and its nearest. Two branches that are less alike are two kinds."""
    np.fill_diagonal(cosines := means @ means.T, -1)
    return max(0.5, float(np.median(cosines.max(axis=1)))) if len(means) else 0.5


def _least_labelled(ours: Vectors, theirs: Vectors, rng: np.random.Generator) -> Indices:
    """Which of `ours` to cluster: those in the cells, around random ones, that have the smallest share of `theirs`."""
    if len(ours) <= _MOST_UNLABELLED:
        return np.arange(len(ours))
    seeds = ours[rng.choice(len(ours), _CELLS, replace=False)].T
    cells, labelled = (ours @ seeds).argmax(axis=1), np.bincount((theirs @ seeds).argmax(axis=1), minlength=_CELLS)
    shares = (labelled + 0.5) / (np.bincount(cells, minlength=_CELLS) + 1)
    return np.sort(np.lexsort((cells, shares[cells]))[:_MOST_UNLABELLED])


def _nearest(theirs: Vectors, ours: Vectors) -> Vectors:
    """Those of `theirs` that are most often the nearest to one of `ours`, or else are near to any."""
    if len(theirs) <= _MOST_LABELLED:
        return theirs
    cosines = ours @ theirs.T
    votes = np.bincount(cosines.argmax(axis=1), minlength=len(theirs))
    return theirs[np.lexsort((-cosines.max(axis=0), -votes))[:_MOST_LABELLED]]


def _branches(vectors: Vectors, unlabelled: int, least: float, apart: float) -> Iterator[Indices]:
    """The unlabelled members of each branch that is offered. Those come first among the `vectors`."""
    from scipy.cluster.hierarchy import leaves_list, linkage  # Slow to import.
    from scipy.spatial.distance import squareform

    count, smoothed = len(vectors), Neighbourhood(vectors).smoothed(np.arange(len(vectors)), _SMOOTHING)
    tree = linkage(np.sqrt((2 - 2 * squareform(smoothed @ smoothed.T, checks=False)).clip(0)), "ward")
    leaves, sizes = leaves_list(tree), np.append(np.ones(count), tree[:, 3]).astype(int)
    labelled, sums = (
        np.append(0, np.cumsum(leaves >= unlabelled)),
        np.cumsum([0 * vectors[0], *vectors[leaves]], axis=0),
    )

    def halves(branch: _Branch) -> list[_Branch]:
        left, right = tree[branch.node - count, :2].astype(int)
        middle = branch.start + sizes[left]
        return [_Branch(left, branch.start, middle), _Branch(right, middle, branch.end)]

    def kinds(branch: _Branch) -> Iterator[_Branch]:
        first, second = (unit(sums[one.end] - sums[one.start]) for one in halves(branch))
        is_split = first @ second < apart and min(sizes[one.node] for one in halves(branch)) >= _FEWEST
        yield from (kind for one in halves(branch) for kind in kinds(one)) if is_split else [branch]

    left = [_Branch(2 * count - 2, 0, count)]
    while left:
        if (size := sizes[(branch := left.pop()).node]) < least:
            continue
        if labelled[branch.end] - labelled[branch.start] > _LABELLED_SHARE * min(size, size * _FEWEST * 2 / least):
            left += halves(branch)
            continue
        for one in kinds(branch):
            if len(members := (own := leaves[one.start : one.end])[own < unlabelled]) >= _FEWEST:
                yield members


def _joined(vectors: Vectors, groups: list[Indices], apart: float) -> list[Indices]:
    """A stray label can cut one kind in two. Groups that are more alike than known classes are become one."""
    joined = list[Indices]()
    for members in sorted(groups, key=len, reverse=True):
        cosines = [unit(vectors[one].sum(axis=0)) @ unit(vectors[members].sum(axis=0)) for one in joined]
        if cosines and max(cosines) > apart:
            joined[int(np.argmax(cosines))] = np.append(joined[int(np.argmax(cosines))], members)
        else:
            joined.append(members)
    return joined
