"""Cross-entropy over all classes, with one head."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, kl_div, linear, normalize

from retentia.shared.parts.groups import ObjectiveOptions
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.objectives.base import Objective


class _CosineLayer(nn.Linear):
    """The cosine of the features with each class's weights, times one learned scale."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, classes, bias=False)
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, input: Tensor) -> Tensor:
        return self.scale * linear(normalize(input), normalize(self.weight))


class Supervised(Objective, name="supervised"):
    """Cross-entropy on the labels, from one view."""

    views = 1
    uses_labels = True
    is_per_sample = True

    class Options(ObjectiveOptions):
        classifier: Literal["linear", "cosine"] = "linear"
        """The output layer: a linear one, or the cosine with each class's weights, times a learned scale."""

    def __init__(self, options: Options, model: ModelOptions, classes: int) -> None:
        super().__init__(options, model, classes)
        self.width = classes

    def projector(self, features: int) -> nn.Module:
        return (_CosineLayer if self.options.classifier == "cosine" else nn.Linear)(features, self.width)

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        assert targets is not None
        return cross_entropy(outputs[0], targets)

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        return kl_div(student.log_softmax(1), target.detach().log_softmax(1), reduction="batchmean", log_target=True)
