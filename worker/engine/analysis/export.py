"""The final encoder and its embeddings, in forms that need no Retentia to use."""

import json
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from retentia.shared.analyses import ExportOptions
from retentia.shared.data.dataset import UNLABELLED
from retentia.shared.data.encoding import Encoding
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.augment.rows import RowViews


class _FromImages(nn.Module):
    """Takes uint8 RGB images of any one size, N × H × W × 3, and scales their central square as the run did."""

    def __init__(self, backbone: nn.Module, size: int) -> None:
        super().__init__()
        self.backbone, self.size = backbone, size

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[1:3]
        side = torch.sym_min(height, width)
        square = images[:, torch.arange(side) + (height - side) // 2][:, :, torch.arange(side) + (width - side) // 2]
        scaled = interpolate(square.permute(0, 3, 1, 2) / 255, (self.size, self.size), mode="area")
        return normalize(self.backbone(scaled))


class _FromRows(nn.Module):
    """Takes float64 rows as inputs.json describes them."""

    def __init__(self, backbone: nn.Module, encoding: Encoding, by_quantile: bool) -> None:
        super().__init__()
        self.backbone, self.views = backbone, RowViews(encoding, 0, by_quantile, torch.device("cpu"))
        self.centre, self.gain = torch.from_numpy(encoding.centre), torch.from_numpy(encoding.gain)

    def forward(self, rows: Tensor) -> Tensor:
        table = rows[:, 0].long()
        standardised = ((rows - self.centre[table]) * self.gain[table]).nan_to_num().float()
        return normalize(self.backbone(self.views.clean(standardised)))


def export(history: History, options: ExportOptions, out: Path) -> dict[str, Any]:
    for _ in history.visit([history.last]):
        history.report("Embedding every sample")
        _write_embeddings(history, out / "embeddings.parquet")
    history.report("Exporting the encoder")
    encoder, spec, encoding = history.method.encoder.cpu(), history.spec, history.samples.encoding
    weights = {name: tensor.contiguous() for name, tensor in encoder.state_dict().items()}
    safetensors.torch.save_file(weights, out / "encoder.safetensors", {"spec": spec.model_dump_json()})

    free = torch.export.Dim.AUTO
    if encoding:
        rows = torch.zeros(2, history.data.x.shape[1], dtype=torch.float64)
        module = _FromRows(encoder.backbone, encoding, spec.data.numbers == "quantile")
        program = torch.export.export(module, (rows,), dynamic_shapes=[{0: free}])
    else:
        images = torch.zeros(2, spec.data.size + 3, spec.data.size + 5, 3, dtype=torch.uint8)
        shapes = [{0: free, 1: free, 2: free}]
        program = torch.export.export(_FromImages(encoder.backbone, spec.data.size), (images,), dynamic_shapes=shapes)
    torch.export.save(program, out / "encoder.pt2")
    (out / "inputs.json").write_text(json.dumps(_describe_inputs(history), indent=1), encoding="utf-8")
    names = ("encoder.pt2", "inputs.json", "encoder.safetensors", "embeddings.parquet")
    return {"files": {name: (out / name).stat().st_size for name in names}, "images": not encoding}


def _describe_inputs(history: History) -> dict[str, Any]:
    if (encoding := history.samples.encoding) is None:
        return {"input": "uint8 RGB images, N x H x W x 3, of any size", "size": history.spec.data.size}
    tables = []
    for number, table in enumerate(history.data.tables):
        columns: list[dict[str, Any]] = []
        for cell, column in enumerate(table.features, 1):
            columns.append({"name": column.name, "kind": "date" if column.is_date else column.kind})
            if (codes := encoding.categories.get((number, cell))) is not None:
                columns[-1]["categories"] = [column.categories[code] for code in codes]
        tables.append({"name": table.name, "columns": columns})
    return {
        "input": f"float64 rows, N x {history.data.x.shape[1]}: the table's place in this list, then its columns, then "
        "zeros. A number is itself, or NaN if missing; a date is days since 1970; a category is its place in the "
        "column's list, or the list's length for any other.",
        "tables": tables,
    }


def _write_embeddings(history: History, path: Path) -> None:
    """Each task's as it is scored, so that kNN on the file gives the run's last row."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        width = history.method.encoder.backbone.width
        database.execute("CREATE TABLE embeddings (index BIGINT, task INT, split TEXT, label TEXT, embedding FLOAT[])")
        listed = ", ".join(f"column{place}" for place in range(width))
        for number, task in enumerate(history.samples.tasks):
            for part, indices in (("train", task.train), ("test", task.test)):
                if not len(indices):
                    continue
                database.register("features", np.ascontiguousarray(history.features(indices, number).cpu().numpy().T))
                database.register("samples", {"index": indices, "class": history.data.y[indices] - UNLABELLED})
                database.execute(
                    f"INSERT INTO embeddings SELECT index, $task, $split, ($classes::TEXT[])[class], [{listed}] "
                    "FROM samples POSITIONAL JOIN features",
                    {"task": number + 1, "split": part, "classes": history.data.classes},
                )
        database.table("embeddings").write_parquet(str(path))
