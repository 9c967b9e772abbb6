"""SimCLR's NT-Xent (Chen et al., ICML 2020)."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from retentia.shared.parts.groups import ObjectiveOptions
from retentia.worker.engine.objectives.base import Objective, cosine, in_float32


class SimCLR(Objective, name="simclr"):
    """Tells a sample's other view apart from the rest of the batch."""

    class Options(ObjectiveOptions):
        temperature: float = Field(0.2, ge=0.001, le=10)
        """Lower values weigh the hardest negatives more."""

    options: Options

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
        logits = z[: 2 * len(a)] @ (z.T / self.options.temperature)
        logits.diagonal().fill_(-torch.inf)
        return cross_entropy(logits, torch.arange(2 * len(a), device=a.device).roll(len(a)))
