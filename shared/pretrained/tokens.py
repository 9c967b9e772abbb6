"""From texts to a sentence encoder's tokens. Training, serving and an export all use the same tokenizer."""

from collections.abc import Sequence

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import normalizers

from retentia.shared.pretrained.base import Base, backbone_error

TOKENIZER = "tokenizer.json"
TOKENS_PER_PASS = 1024  # On a CPU, more are slower.
_TEXTS_PER_CALL, _CHARACTERS_PER_TOKEN = 4096, 100

Tokens = NDArray[np.int32]


class Tokenizer:
    """`definition` is in the JSON of the library tokenizers, with the prefix, the cut and the padding in it."""

    def __init__(self, definition: str) -> None:
        self.definition, self._own = definition, tokenizers.Tokenizer.from_str(definition)
        assert self._own.truncation and self._own.padding
        self.length, self.padding = self._own.truncation["max_length"], self._own.padding["pad_id"]
        self._own.no_padding()
        special = {token.content: code for code, token in self._own.get_added_tokens_decoder().items() if token.special}
        self.special = list(special.values())
        self.mask = next(
            (code for word in ("mask", "unk") for name, code in special.items() if word in name.lower()), 0
        )

    @classmethod
    def of(cls, base: Base, prefix: str | None) -> "Tokenizer":
        """The base's own. Its padding is one past the vocabulary, so that no text can spell it."""
        text = base.architecture.text
        assert text
        try:
            own = tokenizers.Tokenizer.from_file(str(base.files[0].with_name(TOKENIZER)))
        except Exception as error:  # The library has no class of its own.
            raise backbone_error(f"the {TOKENIZER} of {base.name} cannot be read: {error!s:.200}.") from None
        prefix = text.prefix if prefix is None else prefix
        steps = [normalizers.Strip(), *[normalizers.Prepend(prefix)] * bool(prefix)]
        steps += [normalizers.Lowercase()] * text.lowers + ([] if own.normalizer is None else [own.normalizer])
        own.normalizer = normalizers.Sequence(steps)
        own.enable_truncation(text.max_tokens)
        own.enable_padding(pad_id=base.architecture.config["vocab_size"])
        return cls(own.to_str())

    def encode(self, texts: Sequence[str]) -> tuple[Tokens, NDArray[np.bool_]]:
        """N × `length` tokens, and which of the texts were cut."""
        tokens, is_cut = np.full((len(texts), self.length), self.padding, np.int32), np.zeros(len(texts), bool)
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            some = [text[: self.length * _CHARACTERS_PER_TOKEN] for text in texts[start : start + _TEXTS_PER_CALL]]
            for row, encoding in enumerate(self._own.encode_batch_fast(some), start):
                tokens[row, : len(encoding)], is_cut[row] = encoding.ids, bool(encoding.overflowing)
        return tokens, is_cut


def by_length(lengths: NDArray[np.int64], budget: int = TOKENS_PER_PASS) -> list[tuple[NDArray[np.int64], int]]:
    """Rows in groups of about equal length and up to `budget` tokens, to save padding; each with its length."""
    order, groups, start = np.argsort(-lengths, kind="stable"), [], 0
    while start < len(order):
        longest = max(1, int(lengths[order[start]]))
        groups.append((rows := order[start : start + max(1, budget // longest)], longest))
        start += len(rows)
    return groups
