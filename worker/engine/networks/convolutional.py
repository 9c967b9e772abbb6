"""The image backbones that start from random weights."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from retentia.shared.data.description import DataDescription
from retentia.shared.data.footprint import Size
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import Backbone, Standardise


class _Convolution(nn.Conv2d):
    """On a CPU, oneDNN trains a strided convolution of a tiny map half as fast as one product over its patches."""

    def forward(self, input: Tensor) -> Tensor:
        count, _, height, width = input.shape
        if not (
            input.is_cpu and input.requires_grad and width <= 4 and self.stride == (2, 2) and self.padding == (1, 1)
        ):
            return super().forward(input)
        places = torch.arange((height + 2) * (width + 2)).view(height + 2, -1).unfold(0, 3, 2).unfold(1, 3, 2)
        pixels = pad(input.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).flatten(1, 2)
        patches = pixels.index_select(1, places.flatten()).view(count, *places.shape[:2], -1)
        return linear(patches, self.weight.permute(0, 2, 3, 1).flatten(1)).permute(0, 3, 1, 2)


def _convolution(inputs: int, outputs: int, stride: int, kernel: int = 3) -> list[nn.Module]:
    return [_Convolution(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class SmallCNN(Backbone, name="small-cnn", title="Small CNN"):
    """Four 3×3 convolutions, of 1, 2, 4 and 8 times `model.width` channels."""

    is_chain = True
    size = Size(weights_per_width_squared=9 * (2 + 8 + 32), features_per_width=8)

    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> Backbone:
        return _started(small_cnn(model.width, data.input_shape[-1]), model, data)


class ResNet18(Backbone, name="resnet18", title="ResNet-18"):
    """The papers' variant for small images: a 3×3 stem of stride 1, and no max-pool."""

    is_chain = True
    size = Size(weights=11_168_832, features=512)

    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> Backbone:
        return _started(resnet([64, 64, 128, 256, 512], depth=2), model, data)


class ResNet32(Backbone, name="resnet32", title="ResNet-32"):
    """He et al.'s network for CIFAR, as class-incremental papers have it: 16, 32 and 64 channels."""

    is_chain = True
    size = Size(weights=463_504, features=64)

    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> Backbone:
        return _started(resnet([16, 16, 32, 64], depth=5, pads=True), model, data)


def _started(backbone: Backbone, model: ModelOptions, data: DataDescription) -> Backbone:
    if model.init == "kaiming":
        for layer in (layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d)):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    if model.standardise == "data" and data.colours:
        backbone.blocks[0].set_submodule("0", Standardise(*data.colours))
    return backbone


def small_cnn(width: int, image_size: int) -> Backbone:
    widths = [width, 2 * width, 4 * width, 8 * width]
    first = nn.Sequential(Standardise(), *_convolution(3, width, 1 if image_size <= 16 else 2), nn.ReLU(inplace=True))
    rest = [nn.Sequential(*_convolution(inputs, 2 * inputs, 2), nn.ReLU(inplace=True)) for inputs in widths[:-1]]
    return Backbone([first, *rest], widths)


class _PaddedShortcut(nn.Module):
    """Halves a map and doubles its channels with zeros, and so has no weights."""

    def forward(self, x: Tensor) -> Tensor:
        return pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, x.shape[1]))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, pads: bool = False) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            *_convolution(inputs, outputs, stride), nn.ReLU(inplace=True), *_convolution(outputs, outputs, 1)
        )
        self.shortcut = nn.Sequential()
        if stride > 1:
            self.shortcut.extend([_PaddedShortcut()] if pads else _convolution(inputs, outputs, stride, kernel=1))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet(widths: list[int], depth: int, pads: bool = False) -> Backbone:
    """A stem, then `depth` blocks for each further width. With `pads`, the shortcuts have no weights."""
    stem = nn.Sequential(Standardise(), *_convolution(3, widths[0], 1), nn.ReLU(inplace=True))
    layers = [
        nn.Sequential(_Residual(a, b, pads), *(_Residual(b, b) for _ in range(depth - 1))) for a, b in pairwise(widths)
    ]
    return Backbone([stem, *layers], widths)
