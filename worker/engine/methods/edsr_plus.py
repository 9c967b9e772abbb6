"""EDSR's selected memory, replayed by mixing as in LUMP, with a loss that knows both parts of each mix.

There is no teacher: at small budgets it costs more time and plasticity than it saves.
"""

import torch
from torch import Tensor

from retentia.shared.spec.methods import EDSRPlusOptions
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.selection import Selecting
from retentia.worker.engine.samples import Input


class EDSRPlus(Selecting):
    options: EDSRPlusOptions

    def inputs(self, step: Step) -> dict[str, Input]:
        batch, size, rng = step.batch, len(step.draw.indices), step.rng
        if len(slots := self.memory.draw(int(self.options.replay_share * size), rng)):
            batch = batch.without_first(len(slots)).joined(self.view(self.memory.indices[slots], rng))
        first, *others = batch.views
        self._own_share = float(rng.beta(self.options.alpha, self.options.alpha))
        self._partners = on_device(rng.permutation(size), first)
        views = [first[self._partners].lerp(first, self._own_share)]
        for view in others:
            veil = on_device(rng.uniform(0, self.options.veil, size), view).view(-1, *[1] * (view.ndim - 1))
            views.append(torch.lerp(view, view[on_device(rng.permutation(size), view)], veil))
        return {"new": Input(views, batch.targets)}

    def losses(self, step: Step) -> Losses:
        """A mix is matched with each of its two samples, by their shares in it."""
        (mixed, *others), targets = [output.z for output in step.outputs["new"]], step.inputs["new"].targets

        def matched_with(rows: Tensor | slice) -> Tensor:
            return self.objective.loss([mixed, *(z[rows] for z in others)], None if targets is None else targets[rows])

        return {"objective": torch.lerp(matched_with(self._partners), matched_with(slice(None)), self._own_share)}
