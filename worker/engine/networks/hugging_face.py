"""The image models of transformers. It is given a config and tensors, and so can fetch or run nothing of a model's."""

import inspect
from typing import Any

from torch import Tensor, nn

from retentia.shared.pretrained.base import backbone_error


class Pooled(nn.Module):
    """A model's one vector for an image: its own pooled output, or else its class token."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        stretches = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self._arguments = {"interpolate_pos_encoding": True} if stretches else {}

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images, **self._arguments)
        if (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled.flatten(1)
        return output.last_hidden_state[:, 0] if output.last_hidden_state.ndim == 3 else output.last_hidden_state


def from_transformers(config: dict[str, Any], weights: dict[str, Tensor] | None) -> Pooled:
    import transformers  # Seconds to import, and most runs do without.

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        settings = transformers.CONFIG_MAPPING[config["model_type"]].from_dict(config | {"attn_implementation": None})
        kind: Any = transformers.MODEL_MAPPING[type(settings)]
    except KeyError:
        raise backbone_error(f"transformers has no model of the type {config.get('model_type')!r:.60}.") from None
    how = {"attn_implementation": "sdpa" if kind._supports_sdpa else "eager", "dtype": "float32"}
    if weights is None:
        model, missing = kind._from_config(settings, **how), set()
    else:
        model, found = kind.from_pretrained(
            None, config=settings, state_dict=weights, use_kernels=False, output_loading_info=True, **how
        )
        missing = found["missing_keys"]
    # ViT's dense pooler belongs to a pretraining task, and most checkpoints have no weights for it.
    if hasattr(getattr(model, "pooler", None), "dense"):
        model.pooler = None
    if lacking := sorted(missing & model.state_dict().keys()):
        raise backbone_error(f"the weights do not fit their config: {len(lacking)} are missing, such as {lacking[0]}.")
    return Pooled(model)
