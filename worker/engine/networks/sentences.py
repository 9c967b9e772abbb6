"""Sentence encoders, and no encoder at all."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from retentia.shared.data.description import DataDescription
from retentia.shared.data.footprint import Size
from retentia.shared.pretrained.base import Architecture
from retentia.shared.pretrained.tokens import TOKENS_PER_PASS, by_length
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import Backbone
from retentia.worker.engine.networks.hugging_face import transformers_model


class SentenceEncoder(nn.Module):
    """From padded tokens to one vector for each text. Texts of about one length go through the model together."""

    def __init__(self, architecture: Architecture, weights: dict[str, Tensor]) -> None:
        super().__init__()
        assert architecture.text
        self.model = transformers_model(architecture, weights)
        self.model.config.use_cache = False
        self.width, self._padding = self.model.config.hidden_size, architecture.config["vocab_size"]
        self._pooling = architecture.text.pooling

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.long()
        if torch.compiler.is_exporting():  # Whoever serves the program sorts the texts.
            return self._pooled(tokens)
        lengths = self._lengths(tokens != self._padding).cpu().numpy()
        groups = by_length(lengths, TOKENS_PER_PASS * (1 if tokens.device.type == "cpu" else 32))
        vectors = torch.cat([self._pooled(tokens[rows, :length]) for rows, length in groups])
        return vectors[np.argsort(np.concatenate([rows for rows, _ in groups]))]

    def _pooled(self, tokens: Tensor) -> Tensor:
        is_token = tokens != self._padding
        hidden = self.model(input_ids=tokens * is_token, attention_mask=is_token.long()).last_hidden_state.float()
        if self._pooling == "cls":
            return hidden[:, 0]
        if self._pooling == "max":
            return hidden.masked_fill(~is_token[..., None], -1e9).amax(dim=1)
        if self._pooling == "lasttoken":
            is_token = is_token & (is_token.cumsum(dim=1) == is_token.sum(dim=1, keepdim=True))
        return (hidden * is_token[..., None]).sum(dim=1) / is_token.sum(dim=1, keepdim=True).clamp(min=1)

    @staticmethod
    def _lengths(is_token: Tensor) -> Tensor:
        """Up to the last token, since a mix of two texts has gaps."""
        return (is_token * torch.arange(1, is_token.shape[1] + 1, device=is_token.device)).amax(dim=1)


class Identity(Backbone, name="identity", title="No encoder"):
    """For vectors: they are the features."""

    modality, size = "vectors", Size()

    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> Backbone:
        return cls([], data.input_shape)

    def forward(self, x: Tensor) -> Tensor:
        return x / x.abs().amax(dim=1, keepdim=True).clamp(min=1e-38)  # So that no length overflows, or vanishes.
