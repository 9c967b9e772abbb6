"""SimCLR's NT-Xent (Chen et al., ICML 2020)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from retentia.shared.spec.objectives import SimCLROptions
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.objectives.base import Objective, cosine, in_float32


class SimCLR(Objective):
    def __init__(self, options: SimCLROptions, model: ModelOptions, classes: int) -> None:
        super().__init__(model, classes)
        self.temperature = options.temperature

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        return self.contrast(*outputs)

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        return self.contrast(student, target.detach())

    @in_float32
    def contrast(self, a: Tensor, b: Tensor, *negatives: Tensor) -> Tensor:
        """Each row of `a` and `b` must find its partner among all the others, and any further `negatives`."""
        if len(a) == 1 and not negatives:  # With nothing to tell apart the loss would be 0, and teach nothing.
            return 1 - cosine(a, b)
        z = normalize(torch.cat([a, b, *negatives]))
        logits = z[: 2 * len(a)] @ (z.T / self.temperature)
        logits.diagonal().fill_(-torch.inf)
        return cross_entropy(logits, torch.arange(2 * len(a), device=a.device).roll(len(a)))
