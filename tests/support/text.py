"""Made-up tickets, and a tiny sentence encoder that can tell them apart."""

import csv
import json

import numpy as np
import torch

import retentia

TOPICS = {
    "card": ["card", "chip", "pin", "plastic"],
    "loan": ["loan", "debt", "rate", "mortgage"],
    "app": ["app", "login", "screen", "crash"],
    "cash": ["cash", "atm", "notes", "coins"],
}
_FILLERS = ["my", "the", "please", "help", "with", "why", "is", "today"]


def tickets(topics, each, seed=0):
    """Rows of a key, a text and a topic. No two texts are equal."""
    rng = np.random.default_rng(seed)
    return [
        {
            "ticket": f"T{seed}-{number}",
            "text": f"{' '.join(rng.choice(_FILLERS, 2))}, {' '.join(rng.choice(TOPICS[topic], 4))} #{seed}x{number}?",
            "topic": topic,
        }
        for number, topic in enumerate(topic for topic in topics for _ in range(each))
    ]


def write_rows(file, rows, **dialect):
    with file.open("w", encoding="utf-8", newline="") as out:
        writer = csv.DictWriter(out, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return file


def save_encoder(folder, pooling="mean_tokens", prefix=""):
    """As sentence-transformers publishes one. It reads 16 tokens. Returns the model and its tokenizer."""
    import transformers as tf
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words = [*special, "query", *_FILLERS, *(word for own in TOPICS.values() for word in own)]
    tokenizer = Tokenizer(models.WordPiece({word: code for code, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(special)
    torch.manual_seed(0)
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    model = tf.BertModel(tf.BertConfig(vocab_size=len(words), max_position_embeddings=32, **size))
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "1_Pooling").mkdir()
    files = {
        "modules.json": [{"type": f"sentence_transformers.models.{name}"} for name in ("Transformer", "Pooling")],
        "1_Pooling/config.json": {f"pooling_mode_{pooling}": True, "pooling_mode_weightedmean_tokens": False},
        "sentence_bert_config.json": {"max_seq_length": 16},
        "config_sentence_transformers.json": {"prompts": {"query": prefix}},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return model.eval(), tokenizer


def text_model(
    folder,
    weights,
):
    values = {"model.backbone": weights, "train.device": "cpu", "train.precision": "float32"}
    return retentia.Model.create(folder, "text", values)
