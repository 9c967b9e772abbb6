"""What an objective is."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, ParamSpec

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn.functional import normalize

from retentia.shared.parts.groups import ObjectiveOptions
from retentia.worker.engine.networks.encoder import Encoder, Head, Output
from retentia.worker.engine.plugins.parts import Part
from retentia.worker.engine.sampling.samples import Input

P = ParamSpec("P")


class Objective(nn.Module, Part):
    """The loss that an encoder learns from. A subclass needs `loss`, and `align` for the methods that distil.

    Its parameters are trained with the encoder's, and all that is in its `state_dict` is saved with the run.
    """

    kind = "objective"
    declared = ("views", "uses_labels", "has_predictor", "has_average")
    Options: ClassVar[type[BaseModel]] = ObjectiveOptions
    views: ClassVar[int] = 2
    """How many augmented views of each sample it gets."""
    uses_labels: ClassVar[bool] = False
    is_per_sample: ClassVar[bool] = False
    """Whether one sample alone has a meaningful loss."""
    has_predictor: ClassVar[bool] = False
    """For the estimate of a run's disk."""
    has_average: ClassVar[bool] = False
    """The same: it keeps a moving average of the encoder."""

    def __init__(self, options: Any, model: Any, classes: int) -> None:
        """`model` holds the run's `model.` options, and `classes` counts the data's."""
        super().__init__()
        self.options = options
        self.width: int = model.embedding
        """Of the projector's output."""

    def projector(self, features: int) -> nn.Module:
        """The head that takes the backbone's N × `features` to N × `width`."""
        return Head(features, self.width, self.width, normalised=True)

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        """A scalar, from the projector's N × `width` for each view. `targets` is N × classes if it `uses_labels`."""
        raise NotImplementedError

    def batch_loss(self, batch: Input, outputs: list[Output]) -> Tensor:
        """Override this in place of `loss` to see the views themselves, as a network of the objective's own must."""
        return self.loss([output.z for output in outputs], batch.targets)

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        """The loss as a pull of N × `width` towards a target, which gets no gradient. By default, a cosine."""
        return -cosine(student, target.detach())

    def begin_task(self, encoder: Encoder) -> None:
        """Adds the modules that depend on the encoder, such as a copy of it. A resumed run repeats these calls."""

    def after_step(self, encoder: Encoder) -> None:
        """Called once the weights have moved: the place to update a moving average."""


def cosine(a: Tensor, b: Tensor) -> Tensor:
    """The mean, over two batches of N × width, of the cosine between each row and its partner."""
    return (normalize(a) * normalize(b)).sum(dim=1).mean()


def in_float32(function: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Keeps a loss's matrix products out of mixed precision."""

    @functools.wraps(function)
    def exact(*args: P.args, **kwargs: P.kwargs) -> Tensor:
        device = next(arg.device for arg in args if isinstance(arg, Tensor))
        with torch.autocast(device.type, enabled=False):
            return function(*args, **kwargs)

    return exact


@in_float32
def info_nce(anchors: Tensor, partners: Tensor, negatives: Tensor, temperature: float) -> Tensor:
    """Each row of `anchors` must tell its row of `partners` from all of the `negatives`, by cosine."""
    anchors = normalize(anchors) / temperature
    own = (anchors * normalize(partners)).sum(dim=1, keepdim=True)
    return (torch.cat([own, anchors @ normalize(negatives).T], dim=1).logsumexp(1) - own[:, 0]).mean()
