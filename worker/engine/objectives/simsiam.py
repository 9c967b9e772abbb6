"""SimSiam (Chen and He, CVPR 2021)."""

from torch import Tensor

from retentia.shared.parts.groups import ObjectiveOptions
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.encoder import Head
from retentia.worker.engine.objectives.base import Objective, cosine


class SimSiam(Objective, name="simsiam"):
    """Predicts one view's embedding from the other's, with no negatives."""

    has_predictor = True

    def __init__(self, options: ObjectiveOptions, model: ModelOptions, classes: int) -> None:
        super().__init__(options, model, classes)
        self.predictor = Head(self.width, model.predictor or self.width, self.width)

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        first, second = outputs
        return (self.align(first, second) + self.align(second, first)) / 2

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        return -cosine(self.predictor(student), target.detach())
