"""The EDSR paper's selection: a sample for each leading principal direction."""

import torch
from numpy.random import Generator
from torch import Tensor

from retentia.worker.engine.selectors.base import Candidates, Selector


class PCA(Selector, name="pca"):
    """The EDSR paper's: for each leading principal direction, the sample most aligned with it."""

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        centred = candidates.features - candidates.features.mean(dim=0)
        variances, directions = torch.linalg.eigh((centred.T @ centred).cpu())
        rank = max(1, int((variances > 1e-6 * variances[-1]).sum()))  # Beyond it, directions are rounding noise.
        leading = directions.flip(1)[:, : min(rank, count)].to(centred.device)
        alignment = (leading.T @ centred.T).abs()
        picked: list[int] = []
        for slot in range(count):
            picked.append(candidates.best(alignment[slot % len(alignment)], picked))
        return torch.tensor(picked)
