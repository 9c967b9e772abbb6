"""Views of images. They come in as uint8, N × H × W × 3, and leave as floats from 0 to 1, N × 3 × H × W."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from retentia.shared.data.large import LARGEST_HELD
from retentia.shared.spec.training import AugmentOptions
from retentia.worker.engine.augment.colour import grey, jitter
from retentia.worker.engine.augment.geometry import blur, crop, draw_boxes
from retentia.worker.engine.augment.host import on_device

_LARGEST_UNBLURRED, _RAW_SIDE = 32, 16


class ImageViews:
    def __init__(self, options: AugmentOptions) -> None:
        self._options = options

    def clean(self, samples: Tensor) -> Tensor:
        return samples.permute(0, 3, 1, 2).float().div_(255)

    def raw(self, samples: Tensor) -> Tensor:
        if samples.shape[1] > LARGEST_HELD:  # No more than a sample's features, as they are all held.
            return adaptive_avg_pool2d(self.clean(samples), _RAW_SIDE).flatten(1)
        return samples.flatten(1).float()

    def training(self, samples: Tensor, count: int, rng: Generator) -> list[Tensor]:
        options = self._options
        images = self._cropped(torch.cat([samples] * count), options.crop, rng)
        _sometimes(images, options.jitter, rng, lambda some: jitter(some, options.jitter_strength, options.hue, rng))
        _sometimes(images, options.grey, rng, lambda some: grey(some).expand_as(some))
        if images.shape[-1] > _LARGEST_UNBLURRED:
            _sometimes(images, options.blur, rng, lambda some: blur(some, rng.uniform(0.1, 2, len(some))))
        return list(images.chunk(count))

    def replay(self, samples: Tensor, rng: Generator) -> Tensor:
        return self._cropped(samples, self._options.replay_crop, rng)

    def _cropped(self, samples: Tensor, smallest_area: float, rng: Generator) -> Tensor:
        images = self.clean(samples)
        boxes = draw_boxes(len(images), images.shape[-1], smallest_area, rng)
        return crop(images, boxes, flipped=rng.random(len(images)) < self._options.flip)


def _sometimes(images: Tensor, chance: float, rng: Generator, change: Callable[[Tensor], Tensor]) -> None:
    if len(chosen := np.flatnonzero(rng.random(len(images)) < chance)):
        rows = on_device(chosen, images)
        images.index_copy_(0, rows, change(images.index_select(0, rows)))
