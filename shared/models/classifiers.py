"""Classifiers that are fitted from stored features alone, so that no order of arrival can make them forget."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.floating[Any]]
Labels = NDArray[np.int64]

PENALTIES = np.logspace(-6, 1, 15)
"""Those that ridge tries, as multiples of the mean eigenvalue of Σ w·hhᵀ."""
_CHUNK = 4096


class VectorRows(Protocol):
    """Vectors that are read some rows at a time, as an array or an index gives them."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Labels, /) -> Vectors: ...


@dataclass(frozen=True)
class LinearHead:
    classes: Labels
    """Those that it was fitted on, in the order of its columns."""
    weights: Vectors
    widening: Vectors | None = None
    penalty: float = 0

    def scores(self, features: Vectors) -> Vectors:
        """N × `classes`."""
        return np.concatenate([widened(chunk, self.widening) @ self.weights for _, chunk in _chunks(features)])

    def predict(self, features: Vectors) -> Labels:
        return self.classes[self.scores(features).argmax(axis=1)]


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def widened(features: Vectors, widening: Vectors | None) -> Vectors:
    return features if widening is None else np.maximum(features @ widening, 0)


def fit_prototypes(features: Vectors, labels: Labels) -> LinearHead:
    """The nearest class mean, by cosine."""
    classes, codes = np.unique(labels, return_inverse=True)
    sums = np.zeros((len(classes), features.shape[1]))
    np.add.at(sums, codes, features)
    return LinearHead(classes, unit(sums).T)


def fit_ridge(
    features: Vectors, labels: Labels, widen: int | None = None, families: Labels | None = None
) -> tuple[LinearHead, Vectors]:
    """Ridge on one-hot labels, in which every class weighs the same, with the least leave-one-out error.

    Also gives each sample's scores by the head that is fitted on all the others. Samples that share a number in
    `families` are left out together.
    """
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    widening = np.random.default_rng(0).standard_normal((features.shape[1], widen), np.float32) if widen else None
    root_weights, one_hot = counts[codes, None] ** -0.5, np.eye(len(classes), dtype=np.float32)

    def weighted(part: slice | Labels) -> tuple[Vectors, Vectors]:
        return root_weights[part] * widened(features[part], widening), root_weights[part] * one_hot[codes[part]]

    def rows() -> Iterator[tuple[Vectors, Vectors]]:
        return (weighted(part) for part, _ in _chunks(features))

    # The directions in which the rows vary, from the smaller of their two Gram matrices.
    if len(features) < (widen or features.shape[1]):
        whole = np.concatenate([h for h, _ in rows()])
        strengths, mixtures = np.linalg.eigh(whole @ whole.T)
        kept = strengths > 1e-12 * max(strengths[-1], 1e-12)
        strengths, directions = strengths[kept], whole.T @ (mixtures[:, kept] / np.sqrt(strengths[kept]))
    else:
        strengths, directions = np.linalg.eigh(np.asarray(sum(h.T @ h for h, _ in rows())))
    moments = directions.T @ sum(h.T @ y for h, y in rows())
    penalties = PENALTIES * max(strengths.sum() / len(directions), 1e-12)

    def errors(tried: Vectors) -> Iterator[list[Vectors]]:
        """Of each chunk under each penalty, with each row left out in turn."""
        for h, y in rows():
            along = h @ directions
            leverages = np.square(along) @ (1 / (strengths[:, None] + tried))
            fits = (along @ (moments / (strengths + penalty)[:, None]) for penalty in tried)
            yield [(y - fit) / np.maximum(1 - own, 1e-12)[:, None] for fit, own in zip(fits, leverages.T, strict=True)]

    def family_errors(members: Labels, tried: Vectors) -> Vectors:
        """Of one family under each penalty, with all of it left out."""
        h, y = weighted(members)
        basis, along = np.linalg.qr(h @ directions)
        shrunk = along / (strengths + tried[:, None, None])
        residuals = y - basis @ (shrunk @ moments)
        within = basis.T @ residuals
        return residuals + basis @ (
            np.linalg.solve((1 + 1e-12) * np.eye(len(along)) - shrunk @ along.T, within) - within
        )

    groups, is_alone = related(families), np.ones((len(features), 1), bool)
    for members in groups:
        is_alone[members] = False
    chunks = zip(_chunks(is_alone), errors(penalties), strict=True)
    losses = sum(np.array([np.square(error * alone).sum() for error in chunk]) for (_, alone), chunk in chunks)
    of_families = sum(np.square(family_errors(members, penalties)).sum(axis=(1, 2)) for members in groups)
    best = penalties[[np.argmin(losses + of_families)]]
    left_out = np.concatenate([error for (error,) in errors(best)])
    for members in groups:
        left_out[members] = family_errors(members, best)[0]
    held_out = one_hot[codes] - left_out / root_weights
    return LinearHead(classes, directions @ (moments / (strengths + best)[:, None]), widening, float(best[0])), held_out


def related(families: Labels | None) -> list[Labels]:
    """The rows of each family that has more than one."""
    if families is None:
        return []
    _, codes, sizes = np.unique(families, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(sizes[codes] > 1)
    return np.split(rows[np.argsort(codes[rows], kind="stable")], sizes[sizes > 1].cumsum())[:-1]


def _chunks(features: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    for start in range(0, max(1, len(features)), _CHUNK):
        yield (part := slice(start, start + _CHUNK)), features[part]
