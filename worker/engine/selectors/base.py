"""What a selector is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from numpy.random import Generator
from torch import Tensor

from retentia.worker.engine.plugins.parts import Part

_TIE = 1e-6  # Scores of about 1 that differ by less are equal but for float32's rounding.


@dataclass(frozen=True)
class Candidates:
    """One task's samples, as a selector sees them: with no labels."""

    features: Tensor
    """Unit vectors, a row per sample of the task."""
    class_count: int
    encode_views: Callable[[int, Generator], Tensor]
    """Unit vectors of so many augmented views: samples × views × width."""

    @cached_property
    def remoteness(self) -> Tensor:
        """Grows with the distance from the task's mean."""
        return -(self.features @ self.features.mean(dim=0))

    def best(self, scores: Tensor, picked: list[int]) -> int:
        """The unpicked sample that scores highest. Ties go to the farthest from the mean, then the lowest index."""
        scores = scores.clone()
        scores[picked] = -torch.inf
        remoteness = torch.where(scores >= scores.max() - _TIE, self.remoteness, -torch.inf)
        return int((remoteness >= remoteness.max() - _TIE).nonzero()[0])


class Selector(Part):
    """Chooses which of a task's samples to keep, for EDSR and every other method that extends `Selecting`.

    class Central(retentia.Selector, name="central"):
        def __call__(self, candidates, count, rng):
            return candidates.remoteness.argsort()[:count]
    """

    kind = "selector"

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        """`count` different rows of the candidates, best first. There are always more candidates than that."""
        raise NotImplementedError
