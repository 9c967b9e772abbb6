"""Momentum contrast (He et al., CVPR 2020), over both views."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.encoder import Encoder
from retentia.worker.engine.objectives.averaged import Averaged
from retentia.worker.engine.objectives.base import cosine, in_float32, info_nce


class MoCo(Averaged, name="moco"):
    """Tells a moving average's embedding of the other view from a queue of earlier ones."""

    class Options(Averaged.Options):
        temperature: float = Field(0.2, ge=0.001, le=10)
        """Lower values weigh the hardest negatives more."""
        queue: int = Field(4096, ge=1, le=131_072)
        """How many earlier embeddings are negatives. Keep it under a task's size, or a sample is among its own."""

    options: Options
    queue: Tensor  # The newest first.

    def __init__(self, options: Options, model: ModelOptions, classes: int) -> None:
        super().__init__(options, model, classes)
        self.register_buffer("queue", torch.randn(options.queue, self.width))
        self._arriving: Tensor | None = None

    def between(self, z: list[Tensor], targets: list[Tensor]) -> Tensor:
        if self.training and self._arriving is None:  # A step's first batch is its own; any other is replay.
            self._arriving = targets[1]
        return super().between(z, targets)

    def towards(self, z: Tensor, target: Tensor) -> Tensor:
        return info_nce(z, target, self.queue, self.options.temperature)

    @in_float32
    def align(self, student: Tensor, target: Tensor) -> Tensor:
        """The queue is not of the target's making, so the batch's other targets are the negatives."""
        if len(student) == 1:
            return 1 - cosine(student, target.detach())
        logits = normalize(student) @ normalize(target.detach()).T / self.options.temperature
        return cross_entropy(logits, torch.arange(len(logits), device=logits.device))

    def after_step(self, encoder: Encoder) -> None:
        super().after_step(encoder)
        if self._arriving is not None:
            self.queue, self._arriving = torch.cat([self._arriving, self.queue])[: len(self.queue)], None
