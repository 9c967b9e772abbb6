"""SimSiam (Chen and He, CVPR 2021)."""

from torch import Tensor

from retentia.shared.spec.objectives import SimSiamOptions
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.encoder import Head
from retentia.worker.engine.objectives.base import Objective, cosine


class SimSiam(Objective):
    def __init__(self, options: SimSiamOptions, model: ModelOptions, classes: int) -> None:
        super().__init__(model, classes)
        self.predictor = Head(self.width, model.predictor or self.width, self.width)

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        first, second = outputs
        return (self.align(first, second) + self.align(second, first)) / 2

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        return -cosine(self.predictor(student), target.detach())
