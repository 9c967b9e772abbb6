"""Views of images. They come in as uint8, N × H × W × 3, and leave as floats from 0 to 1, N × 3 × H × W."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from retentia.shared.data.images.large import LARGEST_IN_MEMORY
from retentia.shared.spec.training import LARGEST_UNBLURRED, AugmentOptions
from retentia.worker.engine.augment.colour import grey, jitter
from retentia.worker.engine.augment.geometry import blur, crop, cubic_crop, draw_boxes, padded_crop
from retentia.worker.engine.augment.host import Transform, compose, on_rows, transformed

_RAW_SIDE = 16


class ImageViews:
    def __init__(self, options: AugmentOptions) -> None:
        self._options = options

    def clean(self, samples: Tensor) -> Tensor:
        return samples.permute(0, 3, 1, 2).float().div_(255)

    def raw(self, samples: Tensor) -> Tensor:
        if samples.shape[1] > LARGEST_IN_MEMORY:  # No more than a sample's features, as they are all held.
            return adaptive_avg_pool2d(self.clean(samples), _RAW_SIDE).flatten(1)
        return samples.flatten(1).float()

    def training(self, samples: Tensor, count: int, rng: Generator) -> list[Tensor]:
        if self._options.kind != "full":
            return [self.replay(samples, rng) for _ in range(count)]
        options, images = self._options, self.clean(torch.cat([samples] * count))
        size, transforms = images.shape[-1], [self._crop(images, options.crop, rng)]

        def sometimes(chance: float, transform: Callable[[int], Transform]) -> None:
            if len(chosen := np.flatnonzero(rng.random(len(images)) < chance)):
                transforms.append(on_rows(chosen, transform(len(chosen))))

        sometimes(options.jitter, lambda count: jitter(count, options.jitter_strength, options.hue, rng))
        sometimes(options.grey, lambda count: Transform([], lambda some: grey(some).expand_as(some)))
        if size > LARGEST_UNBLURRED:
            sometimes(options.blur, lambda count: blur(size, rng.uniform(0.1, 2, count)))
        return list(transformed(images, compose(transforms)).chunk(count))

    def replay(self, samples: Tensor, rng: Generator) -> Tensor:
        if self._options.kind == "none":
            return self.clean(samples)
        if self._options.kind == "padded":
            flipped = rng.random(len(samples)) < self._options.flip
            return self.clean(transformed(samples, padded_crop(samples.shape[1], flipped, rng)))
        is_cubic = self._options.replay_scaling == "cubic"
        return transformed(images := self.clean(samples), self._crop(images, self._options.replay_crop, rng, is_cubic))

    def _crop(self, images: Tensor, smallest_area: float, rng: Generator, is_cubic: bool = False) -> Transform:
        boxes = draw_boxes(len(images), images.shape[-1], smallest_area, rng)
        flipped = rng.random(len(images)) < self._options.flip
        return (cubic_crop if is_cubic else crop)(images.shape[-1], boxes, flipped)
