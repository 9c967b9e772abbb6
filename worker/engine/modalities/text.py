"""Texts. A network gets their tokens, N × the encoder's length, as floats that hold whole numbers."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from retentia.shared.pretrained.base import backbone_error
from retentia.shared.pretrained.tokens import Tokenizer, Tokens
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.modalities.base import Unit, Views

_BAG = 4096


class Text(Views, name="text"):
    """Sentences, tickets and messages. Two views are two passes with dropout, each with some words masked."""

    preset, options_read = "text", ("augment.masking", "data.prefix", "data.labels_from")

    @cached_property
    def tokenizer(self) -> Tokenizer:
        if not (base := self.description.base):
            raise backbone_error("text needs a pretrained sentence encoder, for its tokenizer. Use the preset text.")
        return Tokenizer.of(base, self.spec.data.prefix)

    def prepared(self, x: Any) -> Tokens:
        return self.tokenizer.encode(x[:][:, 0].tolist())[0]

    def warnings(self, x: Any) -> list[str]:
        length = self.tokenizer.length
        # A token is at least a byte, and none of the usual prefixes takes half of them.
        long = [
            text for text in x[:][:, 0].tolist() if 2 * len(text.encode()) + len(self.spec.data.prefix or "") > length
        ]
        cut = int(self.tokenizer.encode(long)[1].sum())
        return [f"Texts that were cut at the encoder's length of {length} tokens: {cut:,} of {len(x):,}."] * bool(cut)

    def replay(self, samples: Tensor, rng: Generator) -> Tensor:
        chosen = on_device(rng.random(samples.shape) < self.spec.augment.masking, samples)
        return self.clean(samples.masked_fill(chosen & self._are_words(samples), self.tokenizer.mask))

    def mixed(self, inputs: Tensor, others: Tensor, share: Tensor | float) -> Tensor:
        """Tokens cannot be blended, so each place takes the other's with that chance."""
        chances = torch.rand(inputs.shape).to(inputs.device)
        return torch.where(chances < (share if isinstance(share, float) else share.reshape(-1, 1)), others, inputs)

    def flat(self, inputs: Tensor) -> Tensor:
        """A bag of words."""
        bags = inputs.new_zeros(len(inputs), _BAG)
        return bags.scatter_add_(1, inputs.long() % _BAG, self._are_words(inputs).float()).clamp_(max=1)

    def export(self, backbone: nn.Module) -> tuple[ExportedProgram, dict[str, Any]]:
        example = torch.tensor([[1, 2, 3, 4, 5], [1, 2, 3, *[self.tokenizer.padding] * 2], [5, 4, 3, 2, 1]])
        program = torch.export.export(Unit(backbone, self), (example,), dynamic_shapes=[{0: Dim.AUTO, 1: Dim.AUTO}])
        return program, {
            "input": "int64 tokens, N x T, as `tokenizer` encodes a batch; that is JSON for the library tokenizers",
            "tokenizer": self.tokenizer.definition,
        }

    def _are_words(self, tokens: Tensor) -> Tensor:
        others = on_device(np.array([*self.tokenizer.special, self.tokenizer.padding]), tokens)
        return ~torch.isin(tokens.long(), others)
