"""How fast texts are embedded and answered, against sentence-transformers. Prints Markdown.

    python benchmarks/text_speed.py FILE [MODEL]

FILE is a CSV with a column `text`. MODEL is a model's folder; by default one is made from the file.
"""

import csv
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from models import predicting
from sentence_transformers import SentenceTransformer
from timing import timed

import retentia
from retentia.shared.models.folder import ModelFolder
from retentia.shared.paths import DataPaths
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.draft import Draft
from retentia.worker.engine.running.batch import embed_batch

TEXTS, ROUNDS, CALLS = 1000, 3, 200


def as_an_update_does(path: Path) -> Callable[[list[str]], np.ndarray]:
    header = (folder := ModelFolder(path)).header()
    learner = Draft(folder, header, header.spec, DataPaths(), Control()).learner(None)
    return lambda texts: embed_batch(learner, np.array(texts, np.dtypes.StringDType())[:, None], Control())


def main() -> None:
    with Path(sys.argv[1]).open(newline="", encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    texts = np.random.default_rng(0).permutation(texts)[:TEXTS].tolist()
    with tempfile.TemporaryDirectory() as home:
        path = Path(home) / "models" / "bench"
        if sys.argv[2:]:
            shutil.copytree(sys.argv[2], path)
        else:
            retentia.Model.create(path, "text").update(sys.argv[1])
        name = ModelFolder(path).header().spec.model.backbone.removeprefix("hf/")
        plain, halved = (SentenceTransformer(name, device="cpu").to(kind) for kind in (torch.float32, torch.bfloat16))
        contenders = {
            f"sentence-transformers{title}, batches of {size}": partial(own.encode, batch_size=size)
            for title, own in {"": plain, " in bfloat16": halved}.items()
            for size in (32, 64, 128)
        }
        contenders |= {"Retentia, `embed`": retentia.Model(path).embed, "Retentia, an update": as_an_update_does(path)}
        seconds, vectors = {title: [] for title in contenders}, {}
        for count in (32, *[TEXTS] * ROUNDS):  # The first warms up.
            for title, embed in contenders.items():
                started, vectors[title] = time.perf_counter(), embed(texts[:count])
                seconds[title].append(time.perf_counter() - started)
        with predicting(Path(home), json={"texts": texts[:1]}) as ask:
            waits = [timed(partial(ask, json={"texts": [text]})) for text in texts[:CALLS]]
    print(f"{name}, {TEXTS:,} texts, {torch.get_num_threads()} threads\n")
    print("| | Texts a second | Lowest cosine to the first row's |\n|---|--:|--:|")
    first = next(iter(vectors.values()))
    for title, own in vectors.items():
        cosines = (first * own).sum(axis=1) / np.linalg.norm(first, axis=1) / np.linalg.norm(own, axis=1)
        print(f"| {title} | {TEXTS / min(seconds[title][1:]):,.0f} | {cosines.min():.5f} |")
    usual, slow = 1000 * np.quantile(waits, [0.5, 0.95])
    print(f"\nOne text over HTTP: {usual:.1f} ms at the median, and {slow:.1f} at the 95th percentile")


if __name__ == "__main__":
    main()
