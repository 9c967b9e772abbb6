"""EDSR (Liu et al., ICDE 2024): CaSSLe, plus noisy replay of a selected memory."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import Indices
from retentia.shared.parts.groups import DistillationOptions, ReplayOptions, SelectionOptions
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.cassle import CaSSLe
from retentia.worker.engine.methods.selection import Selecting, noise_radii
from retentia.worker.engine.sampling.randomness import normal_like
from retentia.worker.engine.sampling.samples import Input, Samples


class EDSR(CaSSLe, Selecting, name="edsr", colour="#2b83d6"):
    """CaSSLe, plus noisy replay of a memory chosen for its entropy."""

    shares_first_task = True
    memory_options = (*Selecting.memory_options, "neighbours", "replay_sampling")
    ranges = {"method.replay_weight": AROUND_THE_PRESET}

    class Options(DistillationOptions, ReplayOptions, SelectionOptions):
        neighbours: int = Field(10, ge=0, le=10_000)
        """How many nearest neighbours set a stored sample's noise radius; 0 means no noise."""
        replay_loss: Literal["noisy", "distil", "objective"] = "noisy"
        """Distils towards a noisy target, or a clean one, or puts stored samples through the objective itself."""
        replay_sampling: Literal["uniform", "similar"] = "uniform"
        """Replays at random, or the stored samples nearest to the current batch."""
        replay_weight: float = Field(0.5, ge=0, le=1000)
        """The weight of the replay loss."""

    options: Options
    radii: Tensor
    keys: Tensor

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        self.register_buffer("radii", torch.zeros(self.memory.capacity))
        if self.options.replay_sampling == "similar":  # The teacher's embedding of each slot.
            self.register_buffer("keys", torch.zeros(self.memory.capacity, self.objective.width))

    def inputs(self, step: Step) -> dict[str, Input]:
        if not len(self.memory):
            return super().inputs(step)
        step.slots = self._replayed_slots(step)
        view = self.view if self.options.replay_loss == "objective" else self.replay_view
        return super().inputs(step) | {"replay": view(self.memory.indices[step.slots], step.rng)}

    def losses(self, step: Step) -> Losses:
        losses = super().losses(step)
        if step.slots is not None:
            losses["replay"] = self.options.replay_weight * self._replay_loss(step, step.slots)
        return losses

    def stored(self, slots: slice, z: Tensor, picks: Indices) -> None:
        self.radii[slots] = noise_radii(z, picks, self.options.neighbours)
        if self.options.replay_sampling == "similar":
            self.keys[: len(self.memory)] = self.embed(self.memory.indices)

    def slot_buffers(self) -> list[Tensor]:
        return [self.radii, *([self.keys] if self.options.replay_sampling == "similar" else [])]

    def noise_radii(self) -> Tensor | None:
        return self.radii if self.options.replay_loss == "noisy" else None

    def _replayed_slots(self, step: Step) -> Indices:
        if self.options.replay_sampling == "uniform":
            return self.memory.draw(self.options.replay_batch, step.rng)
        assert self.teacher
        (batch,) = self.teacher(step.batch.views[:1], self.encoder)
        nearness = (self.keys[: len(self.memory)] @ normalize(batch.z).T).amax(dim=1)
        # The one place where a step waits for the device: the host must know what to fetch.
        return np.argsort(-nearness.float().cpu().numpy(), kind="stable")[: self.options.replay_batch]

    def _replay_loss(self, step: Step, slots: Indices) -> Tensor:
        batch, outputs = step.inputs["replay"], step.outputs["replay"]
        if self.options.replay_loss == "objective":
            return self.objective_loss(batch, outputs)
        assert self.teacher
        target = self.teacher(batch.views, self.encoder)[0].z
        if self.options.replay_loss == "noisy":
            # To a cosine this is unit(z) + r·ε; Barlow Twins and logits also need z to keep its length.
            spread = target.norm(dim=1) * self.radii[on_device(slots, target)]
            target = target + spread[:, None] * normal_like(target, step.rng)
        return self.objective.align(self.to_past(outputs[0].z), target)
