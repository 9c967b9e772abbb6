"""Images: uint8 RGB, N × size × size × 3."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.nn.functional import normalize

from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.spec import Spec
from retentia.shared.spec.data import Fitting
from retentia.shared.spec.training import AugmentOptions
from retentia.worker.engine.augment.images import ImageViews
from retentia.worker.engine.modalities.base import Views
from retentia.worker.engine.modalities.scaling import Fit


class Images(ImageViews, Views, name="images"):
    """Photos and other pictures. A view is a crop with changed colours."""

    preset = "pretrained"
    shortcut = "The encoder may have found a shortcut, such as an image's tint: try other augmentation or more epochs."
    options_read = (
        *(f"augment.{name}" for name in AugmentOptions.model_fields if name not in ("corruption", "masking")),
        *(f"data.{name}" for name in ("size", "enlarge", "fit", "crop_share", "white", "labels_from")),
    )

    def __init__(self, description: DataDescription, spec: Spec, device: torch.device) -> None:
        Views.__init__(self, description, spec, device)
        ImageViews.__init__(self, spec.augment)

    def pictures_of_inputs(self, inputs: Tensor) -> Pixels:
        return (255 * inputs).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def export(self, backbone: nn.Module) -> tuple[ExportedProgram, dict[str, Any]]:
        size = self.description.input_shape[-1]
        example, shapes = torch.zeros(2, size + 3, size + 5, 3, dtype=torch.uint8), dict.fromkeys(range(3), Dim.AUTO)
        program = torch.export.export(
            _FromImages(backbone, size, self.spec.data.fitting), (example,), dynamic_shapes=[shapes]
        )
        return program, {"input": "uint8 RGB images, N x H x W x 3, of any size", "size": size}


class _FromImages(nn.Module):
    def __init__(self, backbone: nn.Module, size: int, how: Fitting) -> None:
        super().__init__()
        self.backbone, self.fit = backbone, Fit(size, how)

    def forward(self, images: Tensor) -> Tensor:
        return normalize(self.backbone(self.fit(images)))
