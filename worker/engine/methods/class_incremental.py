"""What the supervised methods that treat old and new classes differently have in common."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.sampling.schedule import Stage


class ClassIncremental(Method):
    """A supervised method that knows, as masks over all classes, which are the task's own and which came earlier.

    A class that comes again is in both.
    """

    needs_objective = "supervised"

    own_classes: Tensor
    earlier_classes: Tensor

    def begin_task(self, stage: Stage) -> None:
        for name, tasks in (("own_classes", stage.tasks), ("earlier_classes", range(stage.learned - 1))):
            self.register_buffer(name, torch.from_numpy(self.classes_of(tasks)), persistent=False)


def cross_entropy_among(classes: Tensor, logits: Tensor, targets: Tensor | None) -> Tensor:
    """The cross-entropy over only the classes in that mask, and any other that a sample of the batch has."""
    assert targets is not None
    left_out = ~(classes | targets.any(dim=0))
    return cross_entropy(logits.masked_fill(left_out, -1e9), targets)  # A target of 0 times −∞ would be NaN.
