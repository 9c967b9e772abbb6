"""Colour jitter as torchvision defines it, with each sample's own factors and its own order of the four changes."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from retentia.worker.engine.augment.host import Transform, compose, on_rows

_BRIGHTNESS, _CONTRAST, _SATURATION, _HUE = range(4)


def grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return (red * 0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def jitter(count: int, strength: float, hue: float, rng: Generator) -> Transform:
    factors = rng.uniform(1 - strength, 1 + strength, (4, count))
    turns, changes = rng.uniform(-hue, hue, count), []
    for change, factor in zip(rng.random((4, count)).argsort(axis=0), factors, strict=True):
        factor[change == _HUE] = 1
        weights = np.stack([factor, (1 - factor) * (change == _CONTRAST), (1 - factor) * (change == _SATURATION)])
        changes.append(Transform([weights], _blend))
        if hue and len(chosen := np.flatnonzero(change == _HUE)):
            changes.append(on_rows(chosen, Transform([turns[chosen]], turn_hue)))
    return compose(changes)


def _blend(images: Tensor, weights: Tensor) -> Tensor:
    """Brightness, contrast and saturation each blend the image with something: black, its mean grey, its grey."""
    own, of_mean, of_grey = weights[..., None, None, None]
    shade = grey(images)
    mean = shade.mean(dim=(2, 3), keepdim=True)
    return images.mul_(own).add_(shade.mul_(of_grey).add_(mean * of_mean)).clamp_(0, 1)


def turn_hue(images: Tensor, turns: Tensor) -> Tensor:
    """Turning the hue keeps each pixel's largest and smallest channel, so there is no need to go through HSV."""
    red, green, blue = images.split(1, dim=1)
    high = torch.maximum(torch.maximum(red, green), blue)
    chroma = high - torch.minimum(torch.minimum(red, green), blue)
    # In sixths of a turn: 0 is red, 2 is green and 4 is blue.
    scaled_hue = torch.where(
        red == high, green - blue, torch.where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    hue = scaled_hue.div_(chroma.clamp(min=1e-12)).add_(6 * turns.view(-1, 1, 1, 1))
    # A channel is at its highest within a sixth of its own hue, and at its lowest beyond two sixths.
    away = hue - torch.arange(0, 6, 2, device=images.device).view(1, 3, 1, 1)
    away.sub_((away / 6).round_(), alpha=6)
    return high - away.abs_().sub_(1).clamp_(0, 1).mul_(chroma)
