"""Bootstrap your own latent (Grill et al., NeurIPS 2020)."""

from torch import Tensor

from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.encoder import Head
from retentia.worker.engine.objectives.averaged import Averaged
from retentia.worker.engine.objectives.base import cosine


class BYOL(Averaged, name="byol"):
    """Predicts what a moving average of the encoder makes of the other view."""

    has_predictor = True

    def __init__(self, options: Averaged.Options, model: ModelOptions, classes: int) -> None:
        super().__init__(options, model, classes)
        self.predictor = Head(self.width, model.predictor or self.width, self.width)

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        return 2 - 2 * cosine(self.predictor(student), target.detach())
