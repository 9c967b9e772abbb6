"""EDSR's selected memory, replayed by mixing as in LUMP, with a loss that knows both parts of each mix.

There is no teacher: at small budgets it costs more time and plasticity than it saves.
"""

import torch
from pydantic import Field
from torch import Tensor

from retentia.shared.spec.base import names_a
from retentia.shared.spec.groups import (
    SelectionOptions,
)
from retentia.shared.spec.tuning import Range
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.learning.samples import Input
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.selection import Selecting
from retentia.worker.engine.networks.encoder import Output


class EDSRPlus(Selecting, name="edsr-plus", title="EDSR+", colour="#5f9e2f"):
    """Mixes new samples with EDSR's selected memory, and learns both parts of each mix."""

    needs_common_columns = True
    poor_with = ("barlow",)
    ranges = {"method.alpha": Range(low=0.05, high=2, log=True), "method.replay_share": Range(low=0.05, high=0.5)}

    class Options(SelectionOptions):
        selector: str = Field("entropy", json_schema_extra=names_a("selector"))
        """How each task's share of the memory is chosen."""
        replay_share: float = Field(0.25, ge=0, le=0.9)
        """The share of each batch that stored samples take over."""
        alpha: float = Field(1, ge=0.001, le=100)
        """The mixing share is drawn from Beta(alpha, alpha); smaller values mix less."""
        veil: float = Field(0.4, ge=0, le=0.5)
        """The second view shows up to this much of another sample, which the encoder must learn to ignore."""

    options: Options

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
        batch, (mixed, *others) = step.inputs["new"], step.outputs["new"]

        def matched_with(rows: Tensor | slice) -> Tensor:
            views = [batch.views[0], *(view[rows] for view in batch.views[1:])]
            outputs = [mixed, *(Output(other.features[rows], other.z[rows]) for other in others)]
            return self.objective_loss(Input(views, None if batch.targets is None else batch.targets[rows]), outputs)

        return {"objective": torch.lerp(matched_with(self._partners), matched_with(slice(None)), self._own_share)}
