"""What one block of the backbone makes of one image, after each task."""

from base64 import b64encode
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from retentia.shared.analyses import FeaturesOptions
from retentia.shared.data.images import encode_strip
from retentia.shared.errors import InputError
from retentia.worker.engine.analysis.history import History

_CHANNELS, _LARGEST_MAP = 12, 32


def show_feature_maps(history: History, options: FeaturesOptions, out: Path) -> dict[str, Any]:
    first, data = history.samples.tasks[0], history.data
    index = int(np.concatenate([first.test, first.train])[0]) if options.sample is None else options.sample
    if index >= len(data.y):
        raise InputError("sample", f"the samples are numbered 0 to {len(data.y) - 1}.")
    image = history.samples.views.clean(history.samples.take(np.array([index])))
    by_stage = []
    for _ in history.visit():
        if options.block > len(blocks := _block_outputs(history.method.encoder.backbone, image)):
            raise InputError("block", f"this backbone has {len(blocks)} blocks that make maps.")
        by_stage.append(blocks[options.block - 1][0].float().cpu())
    maps = torch.stack(by_stage)
    channels = maps[1:].flatten(2).std(dim=2, correction=0).mean(dim=0).argsort(descending=True)[:_CHANNELS].sort()[0]
    maps = nn.functional.adaptive_avg_pool2d(maps[:, channels], min(maps.shape[-1], _LARGEST_MAP))
    # Each map on its own scale: the stages' scales differ so much that a shared one would hide the shapes.
    low, high = maps.amin(dim=(2, 3), keepdim=True), maps.amax(dim=(2, 3), keepdim=True)
    picture = b64encode(encode_strip(np.asarray(data.x[index : index + 1], np.uint8), largest=256)).decode()
    return {
        "sample": index,
        "label": data.label(index),
        "image": f"data:image/png;base64,{picture}",
        "blocks": len(blocks),
        "channels": channels.tolist(),
        "maps": ((maps - low) / (high - low).clamp(min=1e-12)).double().round(decimals=2).tolist(),
    }


def _block_outputs(backbone: nn.Module, image: Tensor) -> list[Tensor]:
    """A block is the last composite layer to give maps of each shape, which holds for pretrained networks too."""
    outputs: dict[torch.Size, Tensor] = {}

    def keep(module: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and output.shape != image.shape:
            outputs[output.shape] = output.clone()

    with ExitStack() as hooks:
        for module in (module for module in backbone.modules() if any(module.children())):
            hooks.enter_context(module.register_forward_hook(keep))
        backbone(image)
    return list(outputs.values())
