"""Adding tokens to a vision transformer's sequence, whichever library it is from."""

from typing import Any

import torch
from torch import Tensor, nn

from retentia.shared.pretrained.base import backbone_error
from retentia.worker.engine.networks.backbone import Backbone
from retentia.worker.engine.networks.tuning import blocks_of


def with_tokens(backbone: Backbone, x: Tensor, tokens: Tensor) -> Tensor:
    """Puts images through a vision transformer with `tokens`, N × count × width, after its class token.

    They join the sequence at the first block, after the position embeddings. Returns their outputs, of the same shape,
    from the last block and the LayerNorm after it. Raises `InputError` for a network that cannot take them.
    """
    blocks, layers, outputs = blocks_of(backbone), list(backbone.modules()), list[Tensor]()
    after = layers[layers.index(blocks[-1]) + len(list(blocks[-1].modules())) :]
    last_norm = next((layer for layer in after if isinstance(layer, nn.LayerNorm)), nn.Identity())

    def insert(_: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        sequence, *others = arguments
        return torch.cat([sequence[:, :1], tokens.to(sequence.dtype), sequence[:, 1:]], dim=1), *others

    def collect(_: nn.Module, arguments: Any, output: Any) -> None:
        outputs.append((output[0] if isinstance(output, tuple) else output)[:, 1 : 1 + tokens.shape[1]])

    try:
        with blocks[0].register_forward_pre_hook(insert), blocks[-1].register_forward_hook(collect):
            backbone(x)
        return last_norm(outputs[0]).view(tokens.shape)
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, ValueError, IndexError, AssertionError) as error:
        raise backbone_error(
            f"it takes no added tokens ({error!s:.100}). Use a plain vision transformer, such as "
            "hf/google/vit-base-patch16-224."
        ) from error
