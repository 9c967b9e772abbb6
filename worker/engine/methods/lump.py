"""LUMP (Madaan et al., ICLR 2022): every view is mixed with a view of a stored sample."""

from typing import Literal

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from retentia.shared.data.dataset import Indices
from retentia.shared.parts.groups import MemoryOptions
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import Range
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.sampling.samples import Input, Samples


class LUMP(Method, name="lump", colour="#009e73"):
    """Mixes each new sample with one from a reservoir."""

    needs_common_columns = True
    memory_options = (*Method.memory_options, "stored_views")
    ranges = {"method.alpha": Range(low=0.05, high=2, log=True)}

    class Options(MemoryOptions):
        alpha: float = Field(0.4, ge=0.001, le=100)
        """The mixing share is drawn from Beta(alpha, alpha); smaller values mix less."""
        stored_views: Literal["fresh", "kept"] = "fresh"
        """Draws a stored sample's views anew; or, as its authors do, takes a mild one and one that was kept with it."""

    options: Options
    kept: Tensor | None  # By slot: the last view of the step that stored it.

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        shape = self.memory.capacity, *samples.description.input_shape
        self.register_buffer("kept", torch.zeros(shape) if self.options.stored_views == "kept" else None)

    def inputs(self, step: Step) -> dict[str, Input]:
        if not len(self.memory):
            return super().inputs(step)
        new, size = step.batch, len(step.draw.indices)
        # A memory smaller than the batch is gone through more than once.
        step.slots = np.resize(self.memory.draw(size, step.rng), size)
        old = self._stored(step.slots, step.rng)
        share = step.rng.beta(self.options.alpha, self.options.alpha)
        views = [self.samples.views.mixed(*pair, share) for pair in zip(old.views, new.views, strict=True)]
        targets = None if old.targets is None or new.targets is None else old.targets.lerp(new.targets, share)
        return {"new": Input(views, targets)}

    def after_step(self, step: Step) -> None:
        if (changed := self.memory.offer(step.draw, step.rng)) and self.kept is not None:
            slots, rows = on_device(np.array([list(changed), list(changed.values())]), self.kept)
            self.kept[slots] = step.batch.views[-1][rows]

    def slot_buffers(self) -> list[Tensor]:
        return [] if self.kept is None else [self.kept]

    def _stored(self, slots: Indices, rng: Generator) -> Input:
        indices = self.memory.indices[slots]
        if self.kept is None:
            return self.view(indices, rng)
        views = self.replay_view(indices, rng).views + [self.kept[on_device(slots, self.kept)]] * (
            self.objective.views - 1
        )
        return Input(views, self.samples.targets(indices) if self.objective.uses_labels else None)
