"""Texts: NumPy's variable-width strings, N × 1."""

import codecs
import json
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.dtypes import StringDType

from retentia.shared.data.dataset import Dataset, Indices, Sample, Table, fold, listed
from retentia.shared.data.images.pixels import Unreadable
from retentia.shared.data.modalities.base import Array, Embed, Embedded, Opened, Run
from retentia.shared.data.modalities.in_column import ColumnReader, InColumn
from retentia.shared.data.sampling import Pairs, alike
from retentia.shared.data.tables.columns import is_named_as_id, is_prose, words_in
from retentia.shared.data.tables.grids import text_of
from retentia.shared.data.tables.headers import LABEL_NAMES
from retentia.shared.errors import InputError, Remedy
from retentia.shared.pretrained.tokens import Tokenizer, by_length
from retentia.shared.spec.data import DataOptions

_USUAL_NAMES = ("text", "sentence", "utterance", "message", "question", "query", "review", "comment")


class Text(InColumn, name="text"):
    suffixes, noun, wanted, kind = (".txt",), "text", "texts", "text"
    tolerates_rounding = True

    def sample(self, value: Any) -> Array:
        if isinstance(value, np.ndarray) and value.shape == (1,) and value.dtype.kind in "TUO":
            value = value[0]
        if not isinstance(value, str) and (np.ndim(value) or isinstance(value, bytes | Mapping) or text_of(value)):
            raise Unreadable(f"is {type(value).__name__}, and not a text")
        if not (text := text_of(value) or "").strip("\ufeff\u200b\0"):
            raise Unreadable("is an empty text")
        return np.array([text.replace("\r\n", "\n").replace("\r", "\n")], StringDType())

    def of_file(self, name: str, content: bytes, options: DataOptions) -> Sample:
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        for encoding in ["utf-16"] if is_utf16 else ["utf-8-sig", options.encoding]:
            try:
                return self.parsed(name, content.decode(encoding), name)
            except UnicodeError:
                continue
        return Sample(name, error=f"is not {options.encoding} text; name its encoding in data.encoding", where=name)

    def claims(self, source: Opened, options: DataOptions) -> bool:
        return (source.kind == "table" and bool(options.text)) or super().claims(source, options)

    def column(self, table: ColumnReader, options: DataOptions, is_stated: bool) -> str:
        if options.text:
            return table.named(options.text, "data.text")
        cells = {name: [cell for cell in own if cell] for name, own in table.candidates.items()}
        cells = {name: own for name, own in cells.items() if fold(name) not in LABEL_NAMES}
        found = [name for name, own in cells.items() if is_prose(own)]
        if is_stated and len(found) != 1:
            found = _by_name(found or list(cells)) or found or _wordiest(cells)
        if len(found) == 1:
            return found[0]
        why = f"{listed(list(map(repr, found)))} all hold texts" if found else "no column plainly holds the texts"
        choices = [Remedy(title=f"Learn {name}", set={"data.text": name}) for name in found]
        raise InputError("data.text", f"{why}. Name the one to learn from.", choices=choices)

    def content(self, data: Dataset, indices: Indices) -> bytes:
        return "".join(json.dumps(unicodedata.normalize("NFC", text)) for text in data.x[indices, 0].tolist()).encode()

    def copies(self, data: Dataset, indices: Indices) -> list[Pairs]:
        """Texts that differ only in case, spacing or their last mark."""
        plain = (" ".join(fold(text).split()).rstrip(" .?!") for text in data.x[indices, 0].tolist())
        return [alike(np.fromiter(map(hash, plain), np.int64))]

    def cells(self, sample: Array, tables: list[Table]) -> list[str]:
        return sample.tolist()

    def embedder(self, run: Run, inputs: Mapping[str, Any]) -> Embed:
        tokenizer = Tokenizer(inputs["tokenizer"])

        def embed(samples: list[Array]) -> Embedded:
            tokens, is_cut = tokenizer.encode([sample[0] for sample in samples])
            groups = by_length((tokens != tokenizer.padding).sum(axis=1))
            vectors = np.concatenate([run(tokens[rows, :length].astype(np.int64)) for rows, length in groups])
            return vectors[np.argsort(np.concatenate([rows for rows, _ in groups]))], is_cut

        return embed


def _by_name(names: list[str]) -> list[str]:
    """The one of these columns that is named as texts are, if there is one."""
    named = [name for name in names if fold(name) == "text"] or [name for name in names if fold(name) in _USUAL_NAMES]
    return named if len(named) == 1 else []


def _wordiest(cells: dict[str, list[str]]) -> list[str]:
    """Where texts are as short as "hi": the columns with by far the most words in their different cells."""
    words = {name: sum(map(words_in, set(own))) for name, own in cells.items() if not is_named_as_id(name)}
    return list(cells) if len(cells) == 1 else [name for name in words if words[name] > max(words.values()) / 1.5]
