"""How a sentence encoder reads, from the files that sentence-transformers and transformers save beside its weights."""

import re
from collections.abc import Callable
from typing import Any

from retentia.shared.pretrained.base import TextReading, backbone_error
from retentia.shared.pretrained.tokens import TOKENIZER

_MODULES, _POOLING, _TOKENIZER_CONFIG = "modules.json", "1_Pooling/config.json", "tokenizer_config.json"
_OWN_CONFIG, _PROMPTS = "sentence_bert_config.json", "config_sentence_transformers.json"
TEXT_FILES = (_MODULES, _POOLING, _OWN_CONFIG, _PROMPTS, _TOKENIZER_CONFIG, TOKENIZER)
"""The tokenizer comes last, so a download that has it has the others."""
MOST_TOKENS = 512
_MODES = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean", "lasttoken": "lasttoken"}


def text_reading(config: dict[str, Any], read: Callable[[str], Any], name: str) -> TextReading:
    """`read` gives the JSON of a file beside the weights, or {}. With no such files, it is the mean of all tokens."""
    kinds = {module["type"].rpartition(".")[2] for module in read(_MODULES)} - {"Transformer", "Pooling", "Normalize"}
    pooling, own, prompts = read(_POOLING), read(_OWN_CONFIG), read(_PROMPTS)
    flags = [key.removeprefix("pooling_mode_") for key, is_on in pooling.items() if "_mode_" in key and is_on]
    stated = pooling.get("pooling_mode") or [_MODES.get(flag, flag) for flag in flags] or "mean"
    mode, *more = [stated] if isinstance(stated, str) else stated
    prefix = _prefix(prompts.get("prompts") or {}, prompts.get("default_prompt_name"), name)
    unsupported = {
        f"a {min(kinds, default='')} layer after its pooling": kinds,
        "a decoder": config.get("is_encoder_decoder"),
        f"the pooling {stated}": more or mode not in _MODES.values(),
        "a pooling that leaves out its prefix": prefix and pooling.get("include_prompt") is False,
    }
    for what in (what for what, is_there in unsupported.items() if is_there):
        raise backbone_error(f"{name} has {what}, which is not supported. Embed with it yourself, and use vectors.")
    limits = own.get("max_seq_length") or read(_TOKENIZER_CONFIG).get("model_max_length")
    most = min(int(limit) for limit in (limits, config.get("max_position_embeddings"), MOST_TOKENS) if limit)
    return TextReading(pooling=mode, prefix=prefix, max_tokens=most, lowers=bool(own.get("do_lower_case")))


def _prefix(prompts: dict[str, str], default: str | None, name: str) -> str:
    """E5 says only in its model card that texts to be classified begin with "query: "."""
    uses = (default or "", "classification", "Classification", "query")
    declared = next(filter(None, map(prompts.get, uses)), "")
    return declared or "query: " * bool(re.search(r"(?i)\be5-(small|base|large)(?!.*instruct)", name))
