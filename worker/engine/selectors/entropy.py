"""Greedy selection for the largest log det(I + d / (m ε²) · ZZᵀ)."""

import torch
from numpy.random import Generator
from torch import Tensor

from retentia.worker.engine.selectors.base import Candidates, Selector

_EPSILON_SQUARED = 0.5


class Entropy(Selector, name="entropy"):
    """Greedily, the sample that most raises the log-determinant of the picks."""

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        """Pivoted Cholesky: adding a sample multiplies the determinant by what is left of its diagonal entry."""
        z = candidates.features
        scale = z.shape[1] / (count * _EPSILON_SQUARED)
        # The matrix is divided by its diagonal, 1 + scale, which changes no pick and keeps the scores near 1.
        weight = scale / (1 + scale)
        left = 1 - weight + weight * torch.linalg.vector_norm(z, dim=1).round()  # A zero vector has no unit length.
        factor = z.new_zeros(count, len(z))
        picked: list[int] = []
        for step in range(count):
            picked.append(pick := candidates.best(left, picked))
            factor[step] = (weight * (z @ z[pick]) - factor[:step, pick] @ factor[:step]) / left[pick].sqrt()
            left = (left - factor[step].square()).clamp_(min=1 - weight)
        return torch.tensor(picked)


def log_determinant(z: Tensor) -> float:
    count, width = z.shape
    singular_values = torch.linalg.svdvals(z.cpu().double())
    return float((width / (count * _EPSILON_SQUARED) * singular_values.square()).log1p().sum())
