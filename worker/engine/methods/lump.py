"""LUMP (Madaan et al., ICLR 2022): every view is mixed with a view of a stored sample."""

import numpy as np
from pydantic import Field

from retentia.shared.spec.groups import (
    MemoryOptions,
)
from retentia.shared.spec.tuning import Range
from retentia.worker.engine.learning.samples import Input
from retentia.worker.engine.methods.base import Method, Step


class LUMP(Method, name="lump", colour="#009e73"):
    """Mixes each new sample with one from a reservoir."""

    needs_common_columns = True
    ranges = {"method.alpha": Range(low=0.05, high=2, log=True)}

    class Options(MemoryOptions):
        alpha: float = Field(0.4, ge=0.001, le=100)
        """The mixing share is drawn from Beta(alpha, alpha); smaller values mix less."""

    options: Options

    def inputs(self, step: Step) -> dict[str, Input]:
        if not len(self.memory):
            return super().inputs(step)
        new, size = step.batch, len(step.draw.indices)
        # A memory smaller than the batch is gone through more than once.
        old = self.view(self.memory.indices[np.resize(self.memory.draw(size, step.rng), size)], step.rng)
        share = step.rng.beta(self.options.alpha, self.options.alpha)
        views = [stored.lerp(view, share) for stored, view in zip(old.views, new.views, strict=True)]
        targets = None if old.targets is None or new.targets is None else old.targets.lerp(new.targets, share)
        return {"new": Input(views, targets)}

    def after_step(self, step: Step) -> None:
        self.memory.offer(step.draw, step.rng)
