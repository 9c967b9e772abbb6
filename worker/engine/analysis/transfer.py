"""kNN on other data sets, each taken whole as one task."""

from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch.nn.functional import normalize

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.parts.groups import BaseAnalysisOptions
from retentia.shared.spec.data import DataOptions, Source
from retentia.worker.engine import knn
from retentia.worker.engine.analysis.base import Analysis
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.running.run import RunSamples
from retentia.worker.engine.sources import read_source


class Transfer(Analysis, name="transfer", title="Unseen data"):
    """kNN, after each task, on images that the run never saw."""

    modality = "images"

    class Options(BaseAnalysisOptions):
        sources: list[Source] = Field(min_length=1, max_length=10)
        per_class: int = Field(200, ge=1, le=100_000)
        """The most training images, and the most test images, to take of each class."""

    options: Options

    def run(self, history: History, out: Path) -> dict[str, Any]:
        unseen = {source: _read(history, source, self.options.per_class) for source in self.options.sources}
        scores: dict[str, list[float]] = {source: [] for source in unseen}
        for _ in history.visit():
            for source, samples in unseen.items():
                scores[source].append(_accuracy(history, samples))
        return {
            "sources": [
                {"source": source, "classes": len(samples.data.classes), "accuracy": scores[source]}
                for source, samples in unseen.items()
            ]
        }


def _read(history: History, source: str, per_class: int) -> RunSamples:
    fitting = history.spec.data.model_dump(include={"size", "fit", "crop_share", "enlarge"})
    wanted = DataOptions(
        source=source, scenario="class", tasks=1, per_class=per_class, test_per_class=per_class, **fitting
    )
    data = read_source(wanted, history.places, history.report)
    if data.modality != "images" or not data.classes or not len((sequence := split(data, wanted)).tasks[0].test):
        raise InputError("sources", f"{source} has no labelled images to score on. Choose another.")
    return RunSamples(sequence, history.spec, history.samples.device)


def _accuracy(history: History, samples: RunSamples) -> float:
    def features(indices: Indices) -> torch.Tensor:
        return normalize(
            samples.map(lambda chunk: history.method.encoder.backbone(samples.views.clean(chunk)), indices)
        )

    (task,), y = samples.tasks, samples.data.y
    bank = task.train[y[task.train] != UNLABELLED]
    labels = torch.from_numpy(y[bank]).to(samples.device)
    found = knn.neighbours(features(task.test), features(bank), labels, history.spec.evaluation.neighbours)
    return 100 * float((knn.vote(found, len(samples.data.classes)).argmax(dim=1).cpu().numpy() == y[task.test]).mean())
