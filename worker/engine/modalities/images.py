"""Images: uint8 RGB, N × size × size × 3."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.nn.functional import interpolate, normalize

from retentia.shared.data.description import DataDescription
from retentia.shared.data.pixels import Pixels
from retentia.shared.spec import Spec
from retentia.shared.spec.data import Fitting
from retentia.worker.engine.augment.images import ImageViews
from retentia.worker.engine.modalities.base import Modality


class Images(Modality):
    def __init__(self, description: DataDescription, spec: Spec, device: torch.device) -> None:
        super().__init__(description, spec, device)
        self.views = ImageViews(spec.augment)

    def pictures(self, x: NDArray[Any]) -> Pixels:
        return np.asarray(x, np.uint8)

    def export(self, backbone: nn.Module) -> tuple[ExportedProgram, dict[str, Any]]:
        size = self.description.input_shape[-1]
        example, shapes = torch.zeros(2, size + 3, size + 5, 3, dtype=torch.uint8), dict.fromkeys(range(3), Dim.AUTO)
        program = torch.export.export(
            _FromImages(backbone, size, self.spec.data.fitting), (example,), dynamic_shapes=[shapes]
        )
        return program, {"input": "uint8 RGB images, N x H x W x 3, of any size", "size": size}


class _FromImages(nn.Module):
    """Takes uint8 RGB images of any one size, N × H × W × 3, and makes them square and scales them as the run did."""

    def __init__(self, backbone: nn.Module, size: int, how: Fitting) -> None:
        super().__init__()
        self.backbone, self.size, self.how = backbone, size, how

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[1:3]
        if self.how.pad:
            side = torch.sym_max(height, width)
            rows, columns = torch.arange(side) - (side - height) // 2, torch.arange(side) - (side - width) // 2
            inside = ((rows >= 0) & (rows < height))[:, None, None] & ((columns >= 0) & (columns < width))[:, None]
            images = images[:, rows % height][:, :, columns % width] * inside
            height, width = images.shape[1:3]
        side = torch.sym_min(height, width)
        square = images[:, torch.arange(side) + (height - side) // 2][:, :, torch.arange(side) + (width - side) // 2]
        pixels, shape = square.permute(0, 3, 1, 2) / 255, (self.size, self.size)
        scaled = interpolate(pixels, shape, mode="area")
        if self.how.cubic:  # A program has no branch on its input's size, so both are computed.
            is_small = torch.arange(side).max() < self.size - 1
            scaled = torch.where(is_small, interpolate(pixels, shape, mode="bicubic").clamp(0, 1), scaled)
        return normalize(self.backbone(scaled))
