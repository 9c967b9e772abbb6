"""What an objective is."""

import functools
from collections.abc import Callable
from typing import ClassVar, ParamSpec

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.encoder import Head

P = ParamSpec("P")


class Objective(nn.Module):
    views: ClassVar[int] = 2
    uses_labels: ClassVar[bool] = False
    is_per_sample: ClassVar[bool] = False
    """Whether one sample alone has a meaningful loss."""

    def __init__(self, model: ModelOptions, classes: int) -> None:
        super().__init__()
        self.width = model.embedding

    def projector(self, features: int) -> nn.Module:
        return Head(features, self.width, self.width, normalised=True)

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        """Of the projector's output for each view."""
        raise NotImplementedError

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        """The same idea as a pull towards a target, which gets no gradient."""
        raise NotImplementedError


def cosine(a: Tensor, b: Tensor) -> Tensor:
    """The mean over the batch."""
    return (normalize(a) * normalize(b)).sum(dim=1).mean()


def in_float32(function: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Keeps a loss's matrix products out of mixed precision."""

    @functools.wraps(function)
    def exact(*args: P.args, **kwargs: P.kwargs) -> Tensor:
        device = next(arg.device for arg in args if isinstance(arg, Tensor))
        with torch.autocast(device.type, enabled=False):
            return function(*args, **kwargs)

    return exact
