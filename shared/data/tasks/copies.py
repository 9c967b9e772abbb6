"""Samples that belong on one side of a split: copies, near-copies, and those of one group, such as a patient."""

import cv2
import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, Indices
from retentia.shared.data.images.large import unenlarged_reader

_SIDE = 16
_NEAR = 0.15
"""Two images are near-copies within this share of the usual distance between images of their class."""
_ORDERS, _BITS, _WINDOW, _CHUNK = 16, 32, 2, 4096
_FEWEST_ROWS = 30

Pairs = NDArray[np.int64]
"""2 × N indices."""


def families(data: Dataset, indices: Indices, with_copies: bool = True) -> Indices:
    """For each sample, a number that it shares with its group and its copies among `indices`, and with theirs."""
    pairs = _alike(np.arange(len(indices)) if data.group is None else data.group[indices])
    links = np.concatenate([pairs, *(_copies(data, indices) if with_copies else [])], axis=1)
    return _components(len(data.y), indices[links])


def first_of_family(data: Dataset) -> Indices:
    """For each sample, the index of the first that is of its family."""
    return _alike(families(data, np.arange(len(data.y))))[1]


def _copies(data: Dataset, indices: Indices) -> list[Pairs]:
    if data.tables:
        return [_equal_rows(np.asarray(data.x[indices]))]
    x = np.asarray(data.x) if isinstance(data.x, np.memmap) else data.x  # Which is slow to index.
    digests, thumbnails = (
        np.empty(len(indices), np.int64),
        np.empty((len(indices), min(x.shape[1], _SIDE) ** 2), np.int8),
    )
    for row, image in enumerate(map(unenlarged_reader(x), indices.tolist())):
        digests[row], thumbnails[row] = hash(image.tobytes()), _thumbnail(image)
    return [_alike(digests), _near_copies(thumbnails, data.y[indices])]


def copied_into(test: Indices, train: Indices, family: Indices, is_table: bool) -> Indices:
    """The test samples whose `family` is trained on; none if they are as few as chance gives."""
    found = test[np.isin(family[test], family[train])]
    # Real tables have a few equal rows, such as visits on which nothing was done; and some digits are much alike.
    return found if len(found) > (max(2, 0.04 * len(test)) if is_table else 0.005 * len(test)) else found[:0]


def _alike(values: NDArray[np.generic]) -> Pairs:
    """Each position, paired with the first that has its value."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(values)), first[codes]])


def _equal_rows(rows: NDArray[np.generic]) -> Pairs:
    """Rows of a few coarse columns are different cases even if equal: shuffling those columns makes equal rows too."""
    digests = _digests(rows)
    sample = np.random.default_rng(0).permuted(rows[np.sort(np.unique(digests, return_index=True)[1])], axis=0)
    by_chance = len(sample) - len(np.unique(_digests(sample)))
    if by_chance > len(sample) / 100 or len(sample) < _FEWEST_ROWS or rows.shape[1] < 3:
        return np.empty((2, 0), np.int64)
    return _alike(digests)


def _digests(rows: NDArray[np.generic]) -> Indices:
    return np.array([hash(row.tobytes()) for row in rows], np.int64)


def _thumbnail(image: NDArray[np.generic]) -> NDArray[np.int8]:
    """Small, grey, and of one brightness and contrast. Whole numbers compare alike on every machine."""
    side = min(len(image), _SIDE)
    small = cv2.resize(np.ascontiguousarray(image), (side, side), interpolation=cv2.INTER_AREA)
    grey = small.reshape(-1, 3).sum(axis=1, dtype=np.int64)
    centred = len(grey) * grey - grey.sum()
    return np.rint(centred * (16 * side / max(1, np.sqrt(centred @ centred)))).clip(-127, 127).astype(np.int8)


def _near_copies(thumbnails: NDArray[np.int8], labels: Indices) -> Pairs:
    """Sorted by random sign bits (Charikar, 2002), near-copies lie side by side, so the work is linear."""
    rng, count = np.random.default_rng(0), len(labels)
    classes = np.unique(labels, return_inverse=True)[1]
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
    usual = np.array([np.sort(_distances(thumbnails, rng.choice(own, (2, 100))))[75] for own in members])
    reach, centre = _NEAR**2 * usual[classes], np.rint(thumbnails.mean(axis=0)).astype(np.float32)
    planes = rng.choice(np.array([-1, 1], np.float32), (thumbnails.shape[1], _ORDERS * _BITS))
    chunks = (thumbnails[at : at + _CHUNK] - centre for at in range(0, count, _CHUNK))
    keys = np.concatenate([np.packbits(chunk @ planes > 0, axis=1) for chunk in chunks]).view(">u4")
    found = []
    for order in np.argsort(keys, axis=0, kind="stable").T:
        for gap in range(1, _WINDOW + 1):
            pairs = np.stack([order[:-gap], order[gap:]])
            found.append(pairs[:, _distances(thumbnails, pairs) < reach[pairs].min(axis=0)])
    near = np.concatenate(found, axis=1)
    # A chain through most of a class is no set of copies, but a class whose images shade into each other.
    chain = _components(count, near)
    _, cell, sizes = np.unique(chain * len(members) + classes, return_inverse=True, return_counts=True)
    return near[:, ~np.isin(chain[near[0]], chain[2 * sizes[cell] > np.maximum(np.bincount(classes)[classes], 40)])]


def _distances(thumbnails: NDArray[np.int8], pairs: Pairs) -> NDArray[np.float32]:
    """Squared. They are whole numbers that float32 holds exactly."""
    distances = np.empty(pairs.shape[1], np.float32)
    for at in range(0, len(distances), _CHUNK):
        gaps = np.subtract(*thumbnails[pairs[:, at : at + _CHUNK]], dtype=np.float32)
        distances[at : at + _CHUNK] = np.einsum("ij,ij->i", gaps, gaps)
    return distances


def _components(count: int, pairs: Pairs) -> Indices:
    from scipy.sparse import coo_array  # Slow to import, and most commands never split data.
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)
