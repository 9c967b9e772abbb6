"""A backbone for small images that knows nothing of their layout."""

import math
from itertools import pairwise
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from retentia.shared.data.description import DataDescription
from retentia.shared.parts.options import Options
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import Backbone


class _GreyPixels(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        red, green, blue = images.unbind(1)  # With the channels last in memory, `mean` takes four times as long.
        return (red + green).add_(blue).div_(3).flatten(1)


class DenseOptions(Options):
    layers: list[Annotated[int, Field(ge=1, le=8192)]] = Field([1200, 600, 300, 150], min_length=1, max_length=32)
    """The width of each."""


class Dense(Backbone, name="dense"):
    """Linear layers with ReLU, over an image's pixels in grey: CURL's encoder for MNIST."""

    Options = DenseOptions

    @classmethod
    def build(cls, options: DenseOptions, model: ModelOptions, data: DataDescription) -> Backbone:
        widths = pairwise([math.prod(data.input_shape[1:]), *options.layers])
        first, *others = (nn.Sequential(nn.Linear(a, b), nn.ReLU()) for a, b in widths)
        return Backbone([nn.Sequential(_GreyPixels(), *first), *others], options.layers)
