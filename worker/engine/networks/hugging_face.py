"""The models of transformers. It is given a config and tensors, and so can fetch or run nothing of a model's."""

import inspect
import math
import re
from typing import Any

import torch
from torch import Tensor, nn

from retentia.shared.pretrained.base import Architecture, backbone_error

_CLASS_TOKEN = re.compile("cls_token|class_embedding")


class Pooled(nn.Module):
    """A model's one vector for an image: its own pooled output, or else its class token, or its patches' mean."""

    def __init__(self, model: Any, architecture: Architecture) -> None:
        super().__init__()
        self.model, self._is_bgr, is_own = model, architecture.colours.is_bgr, bool(architecture.own_colours)
        arguments = inspect.signature(model.forward).parameters
        self._arguments = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in arguments else {}
        self._shuffles = is_own and "noise" in arguments
        self._takes_first = not is_own or any(_CLASS_TOKEN.search(name) for name, _ in model.named_parameters())

    def forward(self, images: Tensor) -> Tensor:
        arguments: dict[str, Any] = dict(self._arguments)
        if self._shuffles:  # A masked autoencoder would draw the order of its patches.
            patches = math.prod(side // self.model.config.patch_size for side in images.shape[2:])
            arguments["noise"] = torch.arange(patches, device=images.device).expand(images.shape[0], -1)
        output = self.model(pixel_values=images.flip(1) if self._is_bgr else images, **arguments)
        if (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled.flatten(1)
        if (hidden := output.last_hidden_state).ndim != 3:
            return hidden
        return hidden[:, 0] if self._takes_first else hidden.mean(dim=1)


def from_transformers(architecture: Architecture, weights: dict[str, Tensor] | None) -> Pooled:
    return Pooled(transformers_model(architecture, weights), architecture)


def transformers_model(architecture: Architecture, weights: dict[str, Tensor] | None) -> Any:
    """The bare model, with no dense pooler."""
    import transformers  # Seconds to import, and most runs do without.

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config, is_own = architecture.config, bool(architecture.own_colours)
    config = config | ({"mask_ratio": 0.0} if is_own and config.get("model_type") == "vit_mae" else {})
    try:
        settings = transformers.CONFIG_MAPPING[config["model_type"]].from_dict(config | {"attn_implementation": None})
        kind: Any = transformers.MODEL_MAPPING[type(settings)]
    except KeyError:
        raise backbone_error(f"transformers has no model of the type {config.get('model_type')!r:.60}.") from None
    how: dict[str, Any] = {"attn_implementation": "sdpa" if kind._supports_sdpa else "eager", "dtype": "float32"}
    if is_own and hasattr(settings, "use_mean_pooling"):  # data2vec leaves its pooler out unless it is asked.
        how["add_pooling_layer"] = True
    if weights is None:
        model, missing = kind._from_config(settings, **how), set()
    else:
        model, found = kind.from_pretrained(
            None, config=settings, state_dict=weights, use_kernels=False, output_loading_info=True, **how
        )
        # A pooler's LayerNorm comes with fine-tuning. Until then it has no weights, and only standardises.
        missing = {key for key in found["missing_keys"] if not key.startswith("pooler.layernorm.")}
    # ViT's dense pooler belongs to a pretraining task, and most checkpoints have no weights for it.
    if hasattr(getattr(model, "pooler", None), "dense"):
        model.pooler = None
    if lacking := sorted(missing & model.state_dict().keys()):
        raise backbone_error(f"the weights do not fit their config: {len(lacking)} are missing, such as {lacking[0]}.")
    return model
