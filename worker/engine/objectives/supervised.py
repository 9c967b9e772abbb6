"""Cross-entropy over all classes, with one head."""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy, kl_div

from retentia.shared.parts.groups import ObjectiveOptions
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.objectives.base import Objective


class Supervised(Objective, name="supervised"):
    """Cross-entropy on the labels, from one view."""

    views = 1
    uses_labels = True
    is_per_sample = True

    def __init__(self, options: ObjectiveOptions, model: ModelOptions, classes: int) -> None:
        super().__init__(options, model, classes)
        self.width = classes

    def projector(self, features: int) -> nn.Module:
        return nn.Linear(features, self.width)

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        assert targets is not None
        return cross_entropy(outputs[0], targets)

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        return kl_div(student.log_softmax(1), target.detach().log_softmax(1), reduction="batchmean", log_target=True)
