"""Synaptic intelligence (Zenke et al., ICML 2017): weights that lowered earlier losses are slow to move."""

import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from retentia.shared.parts.groups import MethodOptions
from retentia.shared.spec import Spec
from retentia.worker.engine.methods.anchoring import Anchoring
from retentia.worker.engine.methods.base import Step
from retentia.worker.engine.methods.vectors import flatten, flatten_gradients
from retentia.worker.engine.sampling.samples import Samples
from retentia.worker.engine.sampling.schedule import Stage


class SI(Anchoring, name="si", colour="#d55e00"):
    """Slows the weights that mattered to earlier tasks."""

    needs_own_past = True

    class Options(MethodOptions):
        strength: float = Field(100, ge=0, le=1e9)
        """The weight of the penalty, c in the paper."""
        damping: float = Field(1, ge=1e-9, le=1000)
        """Bounds the importance of weights that hardly moved, ξ in the paper."""

    options: Options
    credit: Tensor  # ω, each weight's share in the fall of this task's loss

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        self.register_buffer("credit", torch.zeros_like(self.anchor))

    def adjust_gradients(self, step: Step) -> None:
        self._gradient = flatten_gradients(self._weights)
        super().adjust_gradients(step)

    def after_step(self, step: Step) -> None:
        self.credit -= self._gradient * (flatten(self._weights) - self._before)

    def end_task(self, stage: Stage, rng: Generator) -> None:
        weights = flatten(self._weights)
        self.importance += self.credit.clamp(min=0) / ((weights - self.anchor).square() + self.options.damping)
        self.credit.zero_()
        self.anchor.copy_(weights)
