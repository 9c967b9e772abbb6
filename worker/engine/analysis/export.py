"""The final encoder and its embeddings, in forms that need no Retentia to use."""

import json
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import torch

from retentia.shared.data.dataset import UNLABELLED
from retentia.worker.engine.analysis.base import Analysis
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.networks.saving import save_encoder
from retentia.worker.engine.networks.tuning import standalone


class Export(Analysis, name="export", title="Take away"):
    """The encoder as safetensors and as a torch.export program, and the embeddings as Parquet."""

    def run(self, history: History, out: Path) -> dict[str, Any]:
        for _ in history.visit([history.last]):
            history.report("Embedding every sample")
            _write_embeddings(history, out / "embeddings.parquet")
        history.report("Exporting the encoder")
        encoder = history.method.encoder.cpu()
        save_encoder(encoder, history.spec, history.samples.description, out / "encoder.safetensors")
        program, inputs = history.samples.views.export(standalone(encoder.backbone))
        torch.export.save(program, out / "encoder.pt2")
        (out / "inputs.json").write_text(json.dumps(inputs, indent=1), encoding="utf-8")
        names = ("encoder.pt2", "inputs.json", "encoder.safetensors", "embeddings.parquet")
        sizes = {name: (out / name).stat().st_size for name in names}
        return {"files": sizes}


def _write_embeddings(history: History, path: Path) -> None:
    """Writes each task's features as they are scored, so that kNN on the file gives the run's last row."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        columns = "index BIGINT, task INT, split TEXT, label TEXT, embedding FLOAT[], id TEXT"
        database.execute(f"CREATE TABLE embeddings ({columns})")
        for number, task in enumerate(history.samples.tasks):
            for part, indices in (("train", task.train), ("test", task.test)):
                if not len(indices):
                    continue
                features = np.ascontiguousarray(history.features(indices, number).cpu().numpy().T)
                listed = ", ".join(f"column{place}" for place in range(len(features)))
                database.register("features", features)
                classes, ids = history.data.y[indices] - UNLABELLED, history.data.ids[indices].astype(object)
                database.register("samples", {"index": indices, "class": classes, "id": ids})
                database.execute(
                    f"INSERT INTO embeddings SELECT index, $task, $split, ($classes::TEXT[])[class], [{listed}], id "
                    "FROM samples POSITIONAL JOIN features",
                    {"task": number + 1, "split": part, "classes": history.data.classes},
                )
        database.table("embeddings").write_parquet(str(path))
