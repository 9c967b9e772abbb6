"""The image backbones that start from random weights."""

from itertools import pairwise

from torch import Tensor, nn

from retentia.worker.engine.networks.backbone import Backbone, Standardise


def _convolution(inputs: int, outputs: int, stride: int, kernel: int = 3) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


def small_cnn(width: int, image_size: int) -> Backbone:
    widths = [width, 2 * width, 4 * width, 8 * width]
    first = nn.Sequential(Standardise(), *_convolution(3, width, 1 if image_size <= 16 else 2), nn.ReLU(inplace=True))
    rest = [nn.Sequential(*_convolution(inputs, 2 * inputs, 2), nn.ReLU(inplace=True)) for inputs in widths[:-1]]
    return Backbone([first, *rest], widths)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            *_convolution(inputs, outputs, stride), nn.ReLU(inplace=True), *_convolution(outputs, outputs, 1)
        )
        self.shortcut = nn.Sequential(*(_convolution(inputs, outputs, stride, kernel=1) if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu_()


def resnet18() -> Backbone:
    """The variant for small images: a 3×3 stem of stride 1, and no max-pool."""
    widths = [64, 64, 128, 256, 512]
    stem = nn.Sequential(Standardise(), *_convolution(3, 64, 1), nn.ReLU(inplace=True))
    layers = [nn.Sequential(_Residual(a, b), _Residual(b, b)) for a, b in pairwise(widths)]
    return Backbone([stem, *layers], widths)
