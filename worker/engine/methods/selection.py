"""Choosing a task's share of the memory, and measuring the choice."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import Indices
from retentia.shared.data.split import Task
from retentia.shared.result import MemoryQuality
from retentia.worker.engine.evaluation.knn import nearest
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.selectors import SELECTORS
from retentia.worker.engine.selectors.base import Candidates
from retentia.worker.engine.selectors.entropy import log_determinant


def select(
    method: Method, task: Task, z: Tensor, selector: str, count: int, rng: Generator
) -> tuple[Indices, MemoryQuality]:
    """Rows of `z`, which embeds the task's training samples. A task no larger than its share is kept whole."""

    @torch.no_grad()
    def encode_views(views: int, rng: Generator) -> Tensor:
        def encode(chunk: Tensor) -> Tensor:
            augmented = method.samples.views.training(chunk, views, rng)
            return normalize(torch.stack([method.encoder(view).z for view in augmented], dim=1), dim=2)

        with evaluating(method):
            return method.samples.map(encode, task.train)

    if len(z) <= count:
        picks = np.arange(len(z))
    else:
        picks = SELECTORS[selector](Candidates(z, len(task.classes), encode_views), count, rng).numpy()
    coverage = float(nearest(z, z[picks], 1).values.mean())
    return picks, MemoryQuality(log_determinant=log_determinant(z[picks]), coverage=coverage)


def noise_radii(z: Tensor, picks: Indices, neighbours: int) -> Tensor:
    """For each pick, the mean over dimensions of the standard deviation of its nearest samples, itself included."""
    if min(neighbours, len(z)) < 2:
        return z.new_zeros(len(picks))
    return torch.stack([z[around].std(dim=0).mean() for around in nearest(z[picks], z, neighbours).indices])
