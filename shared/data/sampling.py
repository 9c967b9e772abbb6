"""Stratified random subsets, and samples that belong together. Subsets are positions, in their original order."""

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices

Pairs = NDArray[np.int64]
"""2 × N indices."""


def rank_in_class(labels: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Each sample's place in a random order of its class, and the size of that class."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(labels)), classes))
    rank = np.empty(len(labels), np.int64)
    rank[order] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank, sizes[classes]


def hold_out(indices: Indices, y: Indices, fraction: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The kept samples and the held-out ones. Every class keeps one, and gives one if it has two."""
    rank, size = rank_in_class(y[indices], rng)
    held = rank < np.minimum(np.maximum(np.rint(size * fraction), 1), size - 1)
    if (y != UNLABELLED).any():  # With no labels at all, the label-free scores need samples of their own.
        held &= y[indices] != UNLABELLED
    return indices[~held], indices[held]


def hold_out_families(
    tasks: list[Indices], y: Indices, family: Indices, fraction: float, rngs: list[np.random.Generator]
) -> list[tuple[Indices, Indices]]:
    """`hold_out` in each task, with no `family` on both sides: its sample of the rarest class decides for it."""
    samples = np.concatenate(tasks)
    rarity = np.where(y[samples] == UNLABELLED, len(y), np.bincount(y[samples] + 1)[y[samples] + 1])
    samples = samples[np.argsort(rarity, kind="stable")]
    deciding = samples[np.unique(family[samples], return_index=True)[1]]
    held = [hold_out(own[np.isin(own, deciding)], y, fraction, rng)[1] for own, rng in zip(tasks, rngs, strict=True)]
    is_held = np.isin(family, family[np.concatenate(held)])
    return [(own[~is_held[own]], own[is_held[own]]) for own in tasks]


def at_most(indices: Indices, y: Indices, per_class: int | None, rng: np.random.Generator) -> Indices:
    """Unlabelled samples are of no class, and all stay."""
    if per_class is None:
        return indices
    return indices[(rank_in_class(y[indices], rng)[0] < per_class) | (y[indices] == UNLABELLED)]


def deal(labels: Indices, hands: int, rng: np.random.Generator) -> Indices:
    """A hand for each sample, such that every hand gets an even share of every class."""
    return rank_in_class(labels, rng)[0] % hands


def some_of_each(indices: Indices, y: Indices, amount: float, rng: np.random.Generator) -> Indices:
    """`amount` samples of each class; or, below 1, that share of it and at least one."""
    rank, size = rank_in_class(y[indices], rng)
    return indices[rank < (amount if amount >= 1 else np.maximum(np.rint(size * amount), 1))]


def alike(values: NDArray[np.generic]) -> Pairs:
    """Each position, paired with the first that has its value."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(values)), first[codes]])


def components(count: int, pairs: Pairs) -> Indices:
    """For each of so many positions, a number that it shares with all that a chain of `pairs` leads to."""
    from scipy.sparse import coo_array  # Slow to import, and most commands never split data.
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)
