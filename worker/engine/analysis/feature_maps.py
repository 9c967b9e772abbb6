"""What one block of the backbone makes of one image, after each task."""

from base64 import b64encode
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from retentia.shared.data.images.resizing import encode_strip
from retentia.shared.errors import InputError
from retentia.shared.parts.groups import BaseAnalysisOptions
from retentia.worker.engine.analysis.base import Analysis
from retentia.worker.engine.analysis.history import History

_CHANNELS, _LARGEST_MAP = 12, 32


class Features(Analysis, name="features", title="Feature maps"):
    """One block's feature maps for one image, after each task."""

    modality = "images"

    class Options(BaseAnalysisOptions):
        block: int = Field(2, ge=1, le=100)
        sample: int | None = Field(None, ge=0, lt=2**31)
        """Its index. Empty takes the first task's first test image."""

    options: Options

    def run(self, history: History, out: Path) -> dict[str, Any]:
        first, data = history.samples.tasks[0], history.data
        index = (
            int(np.concatenate([first.test, first.train])[0]) if self.options.sample is None else self.options.sample
        )
        if index >= len(data.y):
            raise InputError("sample", f"the samples are numbered 0 to {len(data.y) - 1}.")
        image = history.samples.views.clean(history.samples.take(np.array([index])))
        by_stage = []
        for _ in history.visit():
            if self.options.block > len(blocks := _block_outputs(history.method.encoder.backbone, image)):
                raise InputError("block", f"this backbone has {len(blocks)} blocks that make maps.")
            by_stage.append(blocks[self.options.block - 1][0].float().cpu())
        maps = torch.stack(by_stage)
        channels = (
            maps[1:].flatten(2).std(dim=2, correction=0).mean(dim=0).argsort(descending=True)[:_CHANNELS].sort()[0]
        )
        maps = nn.functional.adaptive_avg_pool2d(maps[:, channels], min(maps.shape[-1], _LARGEST_MAP))
        # Each map on its own scale: the stages' scales differ so much that a shared one would hide the shapes.
        low, high = maps.amin(dim=(2, 3), keepdim=True), maps.amax(dim=(2, 3), keepdim=True)
        picture = b64encode(encode_strip(np.asarray(data.x[index : index + 1], np.uint8), largest=256)).decode()
        return {
            "sample": index,
            "id": data.ids[index],
            "label": data.label(index),
            "image": f"data:image/png;base64,{picture}",
            "blocks": len(blocks),
            "channels": channels.tolist(),
            "maps": ((maps - low) / (high - low).clamp(min=1e-12)).double().round(decimals=2).tolist(),
        }


def _block_outputs(backbone: nn.Module, image: Tensor) -> list[Tensor]:
    """Each block's maps. A block is the last composite layer to give maps of each shape, in any network."""
    outputs: dict[torch.Size, Tensor] = {}

    def keep(module: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and output.shape != image.shape:
            outputs[output.shape] = output.clone()

    with ExitStack() as hooks:
        for module in (module for module in backbone.modules() if any(module.children())):
            hooks.enter_context(module.register_forward_hook(keep))
        backbone(image)
    return list(outputs.values())
