"""What SI and EWC share: each weight is pulled back to where the last task left it."""

from typing import Any

import torch
from torch import Tensor

from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.methods.base import Losses, Method, Step
from retentia.worker.engine.methods.vectors import add_to_gradients, flatten
from retentia.worker.engine.sampling.samples import Samples


class Anchoring(Method):
    """Adds `strength` · Σ importance · (θ − anchor)². A subclass sets both buffers at each task's end.

    θ is the backbone's weights, and in a supervised run the output layer's too, since that gives its answers.
    """

    backbone_copies = 2
    ranges = {"method.strength": AROUND_THE_PRESET}

    options: Any
    anchor: Tensor
    importance: Tensor

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        anchored = self.encoder if self.objective.uses_labels and spec.format > 2 else self.encoder.backbone
        self._weights = [weights for weights in anchored.parameters() if weights.requires_grad]
        self.register_buffer("anchor", flatten(self._weights))
        self.register_buffer("importance", torch.zeros_like(self.anchor))

    def losses(self, step: Step) -> Losses:
        # Only for the chart. Its gradient is added below, so that a subclass can see the objective's own.
        self._before = flatten(self._weights)
        penalty = self.options.strength * (self.importance * (self._before - self.anchor).square()).sum()
        return super().losses(step) | {"penalty": penalty}

    def adjust_gradients(self, step: Step) -> None:
        add_to_gradients(self._weights, 2 * self.options.strength * self.importance * (self._before - self.anchor))
