"""LUMP (Madaan et al., ICLR 2022): every view is mixed with a view of a stored sample."""

import numpy as np

from retentia.shared.spec.methods import LUMPOptions
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.samples import Input


class LUMP(Method):
    options: LUMPOptions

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
