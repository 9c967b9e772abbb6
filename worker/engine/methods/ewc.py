"""Elastic weight consolidation (Kirkpatrick et al., PNAS 2017), in its online form (Schwarz et al., ICML 2018)."""

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field

from retentia.shared.parts.groups import MethodOptions
from retentia.worker.engine.methods.anchoring import Anchoring
from retentia.worker.engine.methods.vectors import flatten
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.sampling.schedule import Stage


class EWC(Anchoring, name="ewc", colour="#882255"):
    """Slows the weights to which earlier tasks' losses are most sensitive."""

    memory_options = ("decay",)

    class Options(MethodOptions):
        strength: float = Field(100, ge=0, le=1e9)
        """The weight of the penalty."""
        decay: float = Field(0.9, ge=0, le=1)
        """The share of the earlier tasks' Fisher information that is kept at each task's end."""

    options: Options

    def end_task(self, stage: Stage, rng: Generator) -> None:
        """The diagonal Fisher, from batches, since a contrastive loss has no gradient for one sample alone."""
        train = rng.permutation(self.samples.tasks[stage.index].train)
        batches = np.array_split(train, max(1, len(train) // self.spec.train.batch_size))
        self.importance *= self.options.decay
        with evaluating(self):
            for indices in batches:
                batch = self.view(indices, rng)
                loss = self.objective_loss(batch, [self.encoder(view) for view in batch.views])
                gradient = flatten(torch.autograd.grad(loss, self._weights, materialize_grads=True))
                self.importance += gradient.square() / len(batches)
        self.anchor.copy_(flatten(self._weights))
