"""What BYOL and MoCo share: their targets come from a moving average of the encoder."""

import copy
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from retentia.shared.parts.groups import ObjectiveOptions
from retentia.worker.engine.networks.backbone import fixed_weights
from retentia.worker.engine.networks.encoder import Encoder, Output
from retentia.worker.engine.objectives.base import Objective
from retentia.worker.engine.sampling.samples import Input


class Averaged(Objective):
    """A subclass has `towards`. The average starts anew with each task, since the encoder may have grown."""

    has_average = True

    class Options(ObjectiveOptions):
        momentum: float = Field(0.99, ge=0, le=1)
        """The share of the moving average that each step keeps."""

    options: Any
    average: Encoder

    def towards(self, z: Tensor, target: Tensor) -> Tensor:
        """The loss of one view's embedding, given the average's of the other view."""
        return self.align(z, target)

    def begin_task(self, encoder: Encoder) -> None:
        self.average = copy.deepcopy(encoder, fixed_weights(encoder)).requires_grad_(False)

    def batch_loss(self, batch: Input, outputs: list[Output]) -> Tensor:
        with torch.no_grad():
            targets = [self.average(view).z for view in batch.views]
        return self.between([output.z for output in outputs], targets)

    def between(self, z: list[Tensor], targets: list[Tensor]) -> Tensor:
        return (self.towards(z[0], targets[1]) + self.towards(z[1], targets[0])) / 2

    @torch.no_grad()
    def after_step(self, encoder: Encoder) -> None:
        for slow, fast in zip(self.average.parameters(), encoder.parameters(), strict=True):
            if fast.requires_grad:
                slow.lerp_(fast, 1 - self.options.momentum)
