"""The embeddings on a plane, by t-SNE, and each sample's nearest neighbours."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from retentia.shared.data.images.pixels import Pixels
from retentia.shared.data.images.resizing import fit_all
from retentia.shared.parts.groups import BaseAnalysisOptions
from retentia.shared.storage.files import write_whole
from retentia.worker.engine.analysis.base import Analysis
from retentia.worker.engine.analysis.history import History

_NEIGHBOURS = 8
_SHEET_COLUMNS, _LARGEST_THUMBNAIL = 40, 64

Points = NDArray[np.float64]


class Map(Analysis, name="map"):
    """A 2-D map of the embeddings after each task, with each sample's nearest neighbours."""

    class Options(BaseAnalysisOptions):
        samples: int = Field(800, ge=10, le=3000)

    options: Options

    def run(self, history: History, out: Path) -> dict[str, Any]:
        data, tasks, rng = history.data, history.samples.tasks, np.random.default_rng(0)
        stored = rng.permutation(history.final_memory)[: self.options.samples // 2]
        indices = np.union1d(stored, history.draw(self.options.samples - len(stored), rng, held_out=False))
        x, modality = history.samples.as_read(indices), history.samples.modality

        frames, points = [], None
        for _ in history.visit():
            features = history.features(indices).cpu()
            points = _project(features.numpy(), points)
            cosines = (features @ features.T).fill_diagonal_(-2)
            frames.append(
                {
                    "x": points[:, 0].round(3).tolist(),
                    "y": points[:, 1].round(3).tolist(),
                    "stored": np.flatnonzero(np.isin(indices, history.method.memory.indices)).tolist(),
                    "neighbours": cosines.topk(min(_NEIGHBOURS, len(indices) - 1)).indices.tolist(),
                }
            )
        if (pictures := modality.pictures(x)) is not None:
            write_whole(out / "sheet.png", _contact_sheet(pictures))
        headings = [modality.columns(data.tables, sample) for sample in x] if pictures is None else [None] * len(x)
        tables = [list(own) for own in dict.fromkeys(map(tuple, filter(None, headings)))]
        task_of = history.samples.whole.tasks
        samples = [
            {"index": index, "id": data.ids[index], "task": int(task_of[index]), "label": data.label(index)}
            | ({"table": tables.index(own), "cells": modality.cells(sample, data.tables)} if own else {})
            for index, sample, own in zip(indices.tolist(), x, headings, strict=True)
        ]
        return {
            "frames": frames,
            "samples": samples,
            "tasks": [task.name for task in tasks],
            "tables": tables,
            "sheet_columns": _SHEET_COLUMNS,
        }


def _project(features: NDArray[np.float32], before: Points | None) -> Points:
    """Starts from the map before and is then turned to fit it, so that what moves is what has changed."""
    from scipy.linalg import orthogonal_procrustes
    from sklearn.manifold import TSNE

    if len(features) < 4 or np.ptp(features, axis=0).max() < 1e-6:
        return np.zeros((len(features), 2))
    start = "pca" if before is None or not before.any() else before * 1e-2
    settings = {"perplexity": min(30, (len(features) - 1) / 3), "max_iter": 400, "early_exaggeration": 4}
    points = TSNE(init=start, random_state=0, **settings).fit_transform(features).astype(float)
    points = (points - points.mean(axis=0)) / max(points.std(), 1e-12)
    return points if before is None else points @ orthogonal_procrustes(points, before)[0]


def _contact_sheet(images: Pixels) -> bytes:
    side = min(images.shape[1], _LARGEST_THUMBNAIL)
    padded = np.pad(fit_all(images, side), [(0, -len(images) % _SHEET_COLUMNS), (0, 0), (0, 0), (0, 0)])
    sheet = padded.reshape(-1, _SHEET_COLUMNS, side, side, 3).swapaxes(1, 2).reshape(-1, _SHEET_COLUMNS * side, 3)
    return cv2.imencode(".png", sheet[..., ::-1])[1].tobytes()
