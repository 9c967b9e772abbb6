"""Dark experience replay (Buzzega et al., NeurIPS 2020): stored samples are held to their stored outputs."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import mse_loss

from retentia.shared.parts.groups import ReplayOptions
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.methods.base import Losses, Method, Step
from retentia.worker.engine.networks.encoder import Output
from retentia.worker.engine.sampling.samples import Input, Samples


class DER(Method, name="der", colour="#999933"):
    """Holds stored samples to the outputs that they had when stored."""

    ranges = {"method.replay_weight": AROUND_THE_PRESET}

    class Options(ReplayOptions):
        replay_weight: float = Field(0.3, ge=0, le=1000)
        """The weight of the replay loss."""

    options: Options
    stored: Tensor

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        width = self.objective.width if self.objective.uses_labels else self.encoder.backbone.width
        self.register_buffer("stored", torch.zeros(self.memory.capacity, width))

    def inputs(self, step: Step) -> dict[str, Input]:
        if not len(self.memory):
            return super().inputs(step)
        step.slots = self.memory.draw(self.options.replay_batch, step.rng)
        return super().inputs(step) | {"replay": self.replay_view(self.memory.indices[step.slots], step.rng)}

    def losses(self, step: Step) -> Losses:
        losses = super().losses(step)
        if step.slots is not None:
            then = self.stored[on_device(step.slots, self.stored)]
            losses["replay"] = self.options.replay_weight * mse_loss(self._kept(step.outputs["replay"][0]), then)
        return losses

    def after_step(self, step: Step) -> None:
        if changed := self.memory.offer(step.draw, step.rng):
            slots, rows = on_device(np.array([list(changed), list(changed.values())]), self.stored)
            self.stored[slots] = self._kept(step.outputs["new"][0]).detach()[rows]

    def slot_buffers(self) -> list[Tensor]:
        return [self.stored]

    def _kept(self, output: Output) -> Tensor:
        return output.z if self.objective.uses_labels else output.features
