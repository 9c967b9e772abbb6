"""Greedy gradient-based sample selection (Aljundi et al., NeurIPS 2019)."""

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import Indices
from retentia.shared.parts.groups import ReplayOptions
from retentia.shared.spec import Spec
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.sampling.samples import Input, Samples


class GSS(Method, name="gss", colour="#44aa99"):
    """Replays the samples whose gradients differ most from each other."""

    memory_options = (*Method.memory_options, "group", "comparisons")

    class Options(ReplayOptions):
        group: int = Field(8, ge=2, le=1024)
        """How many samples share one gradient, under objectives that are defined only on a batch."""
        comparisons: int = Field(3, ge=1, le=100)
        """How many of the memory's gradients a new one is compared with."""

    options: Options
    likeness: Tensor  # By slot: 1 + the largest cosine between its gradient and the memory's, when it arrived.

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        self.register_buffer("likeness", torch.zeros(self.memory.capacity))

    def inputs(self, step: Step) -> dict[str, Input]:
        return {"new": self.with_stored(step, self.options.replay_batch)}

    def after_step(self, step: Step) -> None:
        """Each sample is weighed once, in its task's last epoch, since that costs a backward pass."""
        if step.draw.epoch < step.draw.epochs - 1:
            return
        arrivals, rng = step.draw.indices[step.draw.is_first_showing], step.rng
        size = 1 if self.objective.is_per_sample else self.options.group
        with evaluating(self):  # Weighing must leave BatchNorm's statistics alone.
            stored = [
                self._direction(self.memory.indices[self.memory.draw(self.options.group, rng)], rng)
                for _ in range(self.options.comparisons if len(self.memory) else 0)
            ]
            for group in np.array_split(arrivals, max(1, len(arrivals) // size)):
                cosine = float((torch.stack(stored) @ self._direction(group, rng)).max()) if stored else 0
                for index in group:
                    self._consider(index, max(1 + cosine, 1e-6), rng)

    def slot_buffers(self) -> list[Tensor]:
        return [self.likeness]

    def _direction(self, indices: Indices, rng: Generator) -> Tensor:
        return normalize(self.objective_gradient(self.view(indices, rng)), dim=0)

    def _consider(self, index: int, likeness: float, rng: Generator) -> None:
        if len(self.memory) < self.memory.capacity:
            self.likeness[self.memory.append(np.array([index]))] = likeness
        elif likeness < 1:
            held = self.likeness.cpu().double().numpy()
            slot = rng.choice(len(held), p=held / held.sum())
            if rng.random() < held[slot] / (held[slot] + likeness):
                self.memory.indices[slot], self.likeness[slot] = index, likeness
