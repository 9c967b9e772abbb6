"""Herding (Welling, 2009), as iCaRL selects."""

import torch
from numpy.random import Generator
from torch import Tensor

from retentia.worker.engine.selectors.base import Candidates, Selector


class Herding(Selector, name="herding"):
    """iCaRL's: each next sample is the one that brings the mean of the picks nearest to the mean of all."""

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        features, picked = candidates.features, list[int]()
        mean, lengths = features.mean(dim=0), features.square().sum(dim=1)
        lacking = mean  # What the next pick would have to be, for the two means to be equal.
        for _ in range(count):
            picked.append(candidates.best(2 * (features @ lacking) - lengths, picked))
            lacking = lacking + mean - features[picked[-1]]
        return torch.tensor(picked)
