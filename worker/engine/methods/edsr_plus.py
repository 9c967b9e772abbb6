"""EDSR's selected memory, replayed by mixing as in LUMP, with a loss that knows both parts of each mix.

There is no teacher: at small budgets it costs more time and plasticity than it saves.
"""

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from retentia.shared.parts.groups import SelectionOptions
from retentia.shared.parts.options import names_a
from retentia.shared.results.result import MemoryQuality
from retentia.shared.spec.tuning import Range
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.selection import Selecting
from retentia.worker.engine.networks.encoder import Output
from retentia.worker.engine.objectives.barlow import correlation
from retentia.worker.engine.objectives.base import in_float32
from retentia.worker.engine.sampling.samples import Input
from retentia.worker.engine.sampling.schedule import Stage


class EDSRPlus(Selecting, name="edsr-plus", title="EDSR+", colour="#5f9e2f"):
    """Mixes new samples with EDSR's selected memory, and learns both parts of each mix."""

    needs_common_columns = True
    poor_with = ("barlow",)
    ranges = {"method.alpha": Range(low=0.05, high=2, log=True), "method.replay_share": Range(low=0.05, high=0.5)}

    class Options(SelectionOptions):
        selector: str = Field("entropy", json_schema_extra=names_a("selector"))
        """How each task's share of the memory is chosen."""
        replay_share: float = Field(0.25, ge=0, le=0.9)
        """The share of each batch that stored samples take over. In a single pass they join it instead."""
        replay_ratio: float = Field(0, ge=0, le=10)
        """How many stored samples join a batch for each new one, and so make it larger."""
        alpha: float = Field(1, ge=0.001, le=100)
        """The mixing share is drawn from Beta(alpha, alpha); smaller values mix less."""
        veil: float = Field(0.4, ge=0, le=0.5)
        """The second view shows up to this much of another sample, which the encoder must learn to ignore."""
        decorrelation: float = Field(0, ge=0, le=1000)
        """The weight of a penalty on features that say the same thing."""
        settling_batches: int = Field(0, ge=0, le=1000)
        """After a task, BatchNorm takes its statistics from so many unmixed batches, in which all tasks count alike."""

    options: Options

    def inputs(self, step: Step) -> dict[str, Input]:
        batch, new, rng = step.batch, len(step.draw.indices), step.rng
        replaced, joining = int(self.options.replay_share * new), round(self.options.replay_ratio * new)
        if step.draw.epochs == 1 and self.spec.format > 1:  # In a single pass, a replaced sample would never be seen.
            replaced, joining = 0, joining + replaced
        if len(slots := self.memory.draw(replaced + joining, rng)):
            batch = batch.without_first(min(replaced, len(slots))).joined(self.view(self.memory.indices[slots], rng))
        (first, *others), size = batch.views, len(batch.views[0])
        self._own_share = float(rng.beta(self.options.alpha, self.options.alpha))
        self._partners = on_device(rng.permutation(size), first)
        views = [self.samples.views.mixed(first[self._partners], first, self._own_share)]
        for view in others:
            veil = on_device(rng.uniform(0, self.options.veil, size), view).view(-1, *[1] * (view.ndim - 1))
            views.append(self.samples.views.mixed(view, view[on_device(rng.permutation(size), view)], veil))
        return {"new": Input(views, batch.targets)}

    def losses(self, step: Step) -> Losses:
        """A mix is matched with each of its two samples, by their shares in it."""
        batch, (mixed, *others) = step.inputs["new"], step.outputs["new"]

        def matched_with(rows: Tensor | slice) -> Tensor:
            views = [batch.views[0], *(view[rows] for view in batch.views[1:])]
            outputs = [mixed, *(Output(other.features[rows], other.z[rows]) for other in others)]
            return self.objective_loss(Input(views, None if batch.targets is None else batch.targets[rows]), outputs)

        losses = {"objective": torch.lerp(matched_with(self._partners), matched_with(slice(None)), self._own_share)}
        if self.options.decorrelation:
            losses["decorrelation"] = self.options.decorrelation * redundancy(step.outputs["new"][-1].features)
        return losses

    def end_task(self, stage: Stage, rng: Generator) -> MemoryQuality:
        self._settle(stage, rng)
        return super().end_task(stage, rng)

    @torch.no_grad()
    def _settle(self, stage: Stage, rng: Generator) -> None:
        """Training has left BatchNorm with the statistics of mixes, mostly of this task."""
        size, task = self.spec.train.batch_size, self.samples.tasks[stage.index].train
        for _ in range(self.options.settling_batches):
            stored = self.memory.indices[self.memory.draw(size * stage.index // (stage.index + 1), rng)]
            indices = np.concatenate([stored, rng.choice(task, size - len(stored))])
            self.encoder(self.samples.views.clean(self.samples.take(indices)))


@in_float32
def redundancy(features: Tensor) -> Tensor:
    """The mean square of the correlation matrix, with zeros on its diagonal."""
    return correlation(features, features).square().triu(1).mean() * 2
