"""Kernel ridge on one-hot labels, with k(a, b) = exp(γ(a·b − 1)), and its leave-one-out scores in closed form."""

from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors, related, unit

_EXACT, _FEWEST_LANDMARKS = 4096, 1536
_WORK = 5e10
"""Rows × landmarks², which a second or two can pay for."""
_JITTER, _CHUNK = 1e-3, 2048


class Solution(NamedTuple):
    landmarks: Indices
    """The rows that a sample is compared with."""
    weights: Vectors
    """Landmarks × classes."""
    held_out: Vectors
    """Each row's scores, by the fit that lacks its family."""


def solve(vectors: Vectors, codes: Indices, families: Indices, gamma: float, penalty: float) -> Solution:
    """Exact up to a few thousand rows. Past that it takes landmarks (Nyström), and is linear in the rows."""
    targets = np.zeros((len(codes), codes.max() + 1), np.float32)
    targets[np.arange(len(codes)), codes] = 1
    return (_exact if len(codes) <= _EXACT else _by_landmarks)(vectors, targets, families, gamma, penalty)


def _exact(vectors: Vectors, targets: Vectors, families: Indices, gamma: float, penalty: float) -> Solution:
    root = _inverse_root(_kernel(vectors, vectors, gamma), penalty)
    weights = root.T @ (root @ targets)
    errors = weights / np.einsum("ij,ij->j", root, root)[:, None]
    for members in related(families):
        errors[members] = np.linalg.solve((own := root[:, members].astype(float)).T @ own, weights[members])
    return Solution(np.arange(len(targets)), weights, targets - errors)


def _by_landmarks(vectors: Vectors, targets: Vectors, families: Indices, gamma: float, penalty: float) -> Solution:
    from scipy.linalg.blas import sgemm, ssyrk, strmm  # Slow to import.

    landmarks = _landmarks(vectors, targets, max(_FEWEST_LANDMARKS, int((_WORK / len(targets)) ** 0.5)))
    order, points = np.argsort(families, kind="stable"), vectors[landmarks]
    cuts = np.unique(np.searchsorted(families[order], families[order[_CHUNK::_CHUNK]]))
    chunks = [rows for rows in np.split(order, cuts) if len(rows)]  # No family is cut in two.

    whitening = _inverse_root(_kernel(points, points, gamma), _JITTER)
    kernels = (_kernel(vectors[rows], points, gamma).T for rows in chunks)
    features = [strmm(1, whitening, own, lower=True, overwrite_b=True) for own in kernels]  # Landmarks × rows.
    products = np.zeros_like(whitening)
    moments: Vectors = np.zeros((len(points), targets.shape[1]), np.float32)
    for rows, own in zip(chunks, features, strict=True):
        products = ssyrk(1, own, 1, products, overwrite_c=True)
        moments += sgemm(1, own, targets[rows])
    root = _inverse_root(products, penalty)
    moments, held_out = root @ moments, targets.copy()
    for rows, whitened in zip(chunks, features, strict=True):
        own = strmm(1, root, whitened, lower=True, overwrite_b=True)
        residuals = targets[rows] - sgemm(1, own, moments, trans_a=True)
        errors = residuals / (1 - np.einsum("ij,ij->j", own, own))[:, None]
        for members in related(families[rows]):
            basis, along = np.linalg.qr(own[:, members].T.astype(float))
            within = basis.T @ residuals[members]
            changed = np.linalg.solve(np.eye(len(along)) - along @ along.T, within)
            errors[members] = residuals[members] + basis @ (changed - within)
        held_out[rows] -= errors
    return Solution(landmarks, whitening.T @ (root.T @ moments), held_out)


def _landmarks(vectors: Vectors, targets: Vectors, count: int) -> Indices:
    """One of each class; then at random, but more often where the nearest class mean is in doubt."""
    cosines, codes = vectors @ unit(targets.T @ vectors).T, targets.argmax(axis=1)
    margins = (cosines * targets).sum(axis=1) - (cosines - 2 * targets).max(axis=1)
    turns = margins.argsort().argsort() / len(codes) + 0.1
    # Each class has its own draws, so that one label more or less does not change every class's landmarks.
    draws = [np.random.default_rng(code).exponential(size=size) for code, size in enumerate(np.bincount(codes))]
    turns[np.argsort(codes, kind="stable")] *= np.concatenate(draws)
    turns[np.unique(codes, return_index=True)[1]] = -1
    return np.sort(np.argsort(turns, kind="stable")[: max(count, targets.shape[1])])


def _kernel(these: Vectors, those: Vectors, gamma: float) -> Vectors:
    from scipy.linalg.blas import sgemm  # NumPy's would bring a second pool of threads to fight with this one's.

    products = sgemm(gamma, those.T, these.T, trans_a=True).T
    products -= gamma
    return np.exp(products, out=products)


def _inverse_root(matrix: Vectors, penalty: float) -> Vectors:
    """The lower triangle R with RᵀR = (matrix + penalty)⁻¹. It reads the upper triangle alone."""
    from scipy.linalg.lapack import spotrf, strtri

    while True:
        factor, failed = spotrf(
            matrix.T + penalty * np.eye(len(matrix), dtype=np.float32), lower=True, overwrite_a=True
        )
        if not failed:
            return strtri(factor, lower=True, overwrite_c=True)[0]
        penalty *= 10  # Thousands of equal rows round to a matrix that is not positive.
