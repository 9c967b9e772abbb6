"""Crops, flips and blurs. Each is separable, so it is a small matrix per sample on either side of the image."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import pad

from retentia.shared.data.dataset import Indices
from retentia.worker.engine.augment.host import Transform

_ATTEMPTS = 10
_LOG_RATIO = np.log(4 / 3)


def draw_boxes(count: int, size: int, smallest_area: float, rng: Generator) -> Indices:
    """Top, left, height and width, distributed as torchvision's RandomResizedCrop: the first attempt that fits."""
    area = size * size * rng.uniform(smallest_area, 1, (count, _ATTEMPTS))
    ratio = np.exp(rng.uniform(-_LOG_RATIO, _LOG_RATIO, (count, _ATTEMPTS)))
    sides = np.rint(np.sqrt([area / ratio, area * ratio])).astype(np.int64)
    fits = (sides.min(axis=0) > 0) & (sides.max(axis=0) <= size)
    sides = np.where(fits.any(axis=1), sides[:, np.arange(count), fits.argmax(axis=1)], size)
    return np.concatenate([rng.integers(0, size - sides + 1), sides])


def crop(size: int, boxes: Indices, flipped: np.ndarray) -> Transform:
    """Each box, stretched bilinearly over the whole image."""
    start, length = boxes[:2, :, None], boxes[2:, :, None]
    source = start + np.clip((np.arange(size) + 0.5) * length / size - 0.5, 0, length - 1)
    source[1, flipped] = source[1, flipped, ::-1]

    def apply(images: Tensor, source: Tensor) -> Tensor:
        distance = source[..., None] - torch.arange(size, device=images.device)
        rows, columns = distance.abs_().neg_().add_(1).clamp_(min=0)
        return _apply(images, rows, columns)

    return Transform([source], apply)


def cubic_crop(size: int, boxes: Indices, flipped: np.ndarray) -> Transform:
    """Each box, stretched with Pillow's bicubic kernel, which is cut off at the box's edges."""
    start, length = boxes[:2, :, None], boxes[2:, :, None]
    source = start + (np.arange(size) + 0.5) * length / size - 0.5
    source[1, flipped] = source[1, flipped, ::-1]

    def apply(images: Tensor, source: Tensor, start: Tensor, end: Tensor) -> Tensor:
        pixels = torch.arange(size, device=images.device)
        d = (source[..., None] - pixels).abs_().clamp_(max=2)
        weights = torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, -0.5 * (d - 1) * (d - 2) ** 2)
        weights *= ((start <= pixels) & (pixels < end))[:, :, None]
        rows, columns = weights / weights.sum(dim=-1, keepdim=True)
        return _apply(images, rows, columns).clamp_(0, 1)

    return Transform([source, start, start + length], apply)


def padded_crop(size: int, flipped: np.ndarray, rng: Generator) -> Transform:
    """A crop at its own size from each image, N × H × W × 3, with a black margin of an eighth of its side."""
    margin, count = round(size / 8), len(flipped)
    rows, columns = rng.integers(2 * margin + 1, size=(2, count, 1)) + np.arange(size)
    columns[flipped] = columns[flipped, ::-1]
    side = size + 2 * margin
    places = (side * np.arange(count)[:, None] + rows)[:, :, None] * side + columns[:, None]

    def apply(images: Tensor, places: Tensor) -> Tensor:
        return pad(images, (0, 0, *[margin] * 4)).flatten(0, 2).index_select(0, places).view(images.shape)

    return Transform([places.ravel()], apply)


def blur(size: int, sigma: np.ndarray) -> Transform:
    """A Gaussian a tenth of the image wide, reflected at the edges."""
    offsets = np.arange(-(size // 20), size // 20 + 1)
    kernel = np.exp(-0.5 * (offsets / sigma[:, None]) ** 2)
    source = size - 1 - np.abs(size - 1 - np.abs(np.arange(size) + offsets[:, None]))

    def apply(images: Tensor, kernel: Tensor, source: Tensor) -> Tensor:
        matrix = torch.tensordot(kernel, torch.eye(size, device=images.device)[source], dims=1)
        return _apply(images, matrix, matrix)

    return Transform([kernel / kernel.sum(axis=1, keepdims=True), source], apply)


def _apply(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Each side is one batched product, if the channels lie last for the rows and first for the columns."""
    pixels = images.permute(0, 2, 3, 1)
    down = torch.bmm(rows, pixels.flatten(2)).view(pixels.shape).permute(0, 3, 1, 2)
    return torch.bmm(down.flatten(1, 2), columns.mT).view(images.shape)
