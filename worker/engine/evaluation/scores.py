"""The built-in scores."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.models.classifiers import fit_prototypes, fit_ridge
from retentia.shared.models.head.kernel import fit_kernel
from retentia.shared.models.head.smoothing import Neighbourhood
from retentia.shared.parts.options import Options
from retentia.worker.engine.evaluation.base import Score
from retentia.worker.engine.evaluation.classic import Predict, fit_probe, roc_auc
from retentia.worker.engine.evaluation.embeddings import Embeddings


class WithinTask(Score, name="within-task", title="Within-task kNN"):
    """kNN among each task's own training samples"""

    @classmethod
    def is_always_recorded(cls, data: DataDescription) -> bool:
        return True

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        for task in tasks:
            yield embedded.accuracy(task, embedded.votes(task, self._banks(embedded)).argmax(axis=1))

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task, self._banks(embedded))

    def _banks(self, embedded: Embeddings) -> list[int] | None:
        return embedded.seen if self.pools_tasks else None


class AllSeen(WithinTask, name="all-seen", title="All-seen kNN"):
    """kNN among the training samples of all tasks so far"""

    pools_tasks = True


class _Head(Score):
    """A classifier over all classes so far, fitted from the features of their training samples."""

    pools_tasks = True
    raw_floor = "all-seen"

    def fit(self, features: np.ndarray, labels: Indices) -> Predict:
        raise NotImplementedError

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        predict = self.fit(*embedded.train_of_seen())
        return (embedded.accuracy(task, predict(embedded.test(task).features.cpu().numpy())) for task in tasks)

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task, embedded.seen)


class Linear(_Head, name="linear", title="Linear probe"):
    """a linear probe over all classes so far"""

    def fit(self, features: np.ndarray, labels: Indices) -> Predict:
        return fit_probe(features, labels)


class _FromStoredFeatures(_Head):
    @classmethod
    def is_always_recorded(cls, data: DataDescription) -> bool:
        return data.base is not None


class Prototypes(_FromStoredFeatures, name="prototypes", title="Class means"):
    """the nearest class mean among all classes so far"""

    def fit(self, features: np.ndarray, labels: Indices) -> Predict:
        return fit_prototypes(features, labels).predict


class RidgeOptions(Options):
    widen: int | None = Field(None, ge=1, le=16_384)
    """First projects the features to so many, at random and through a ReLU, as RanPAC does. Empty does not."""


class Ridge(_FromStoredFeatures, name="ridge"):
    """a ridge head over all classes so far"""

    Options = RidgeOptions

    def fit(self, features: np.ndarray, labels: Indices) -> Predict:
        return fit_ridge(features, labels, self.options.widen)[0].predict


class Kernel(Score, name="kernel", title="Smoothed kernel ridge"):
    """a model's head over all classes so far, which gains from unlabelled samples too"""

    pools_tasks = True
    raw_floor = "all-seen"

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        features, labels = embedded.train_of_seen()
        vectors, (classes, codes) = (
            np.concatenate([features, *embedded.unlabelled_of_seen()]),
            np.unique(labels, return_inverse=True),
        )
        codes = np.pad(codes, (0, len(vectors) - len(codes)), constant_values=UNLABELLED)
        kernel = fit_kernel(Neighbourhood(vectors), codes, np.arange(len(codes))).kernel
        for task in tasks:
            yield embedded.accuracy(
                task, classes[kernel.chances(embedded.test(task).features.cpu().numpy()).argmax(axis=1)]
            )

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task, embedded.seen)


class Classifier(Score, name="classifier"):
    """the supervised objective's own output layer, among all classes so far"""

    pools_tasks = True
    needs_classifier = True
    raw_floor = "all-seen"

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        return (embedded.accuracy(task, embedded.logits(task).argmax(dim=1).cpu().numpy()) for task in tasks)

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task, embedded.seen)


class RocAuc(Score, name="roc-auc", title="ROC-AUC"):
    """ROC-AUC of the within-task kNN's votes"""

    only_beside = True

    @classmethod
    def is_always_recorded(cls, data: DataDescription) -> bool:
        return data.modality == "tables" and bool(data.classes)

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float | None]:
        return (roc_auc(embedded.votes(task), embedded.truth(task)) for task in tasks)

    def chance(self, embedded: Embeddings, task: int) -> float:
        return 50.0


class Retrieval(Score, name="retrieval"):
    """how often an augmented view finds its original; there are no labels"""

    only_beside = True
    needs_labels = False

    @classmethod
    def is_always_recorded(cls, data: DataDescription) -> bool:
        return not data.classes

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        """A tie among identical samples counts for one of them only."""
        for originals, views in map(embedded.pairs, tasks):
            nearest = (views @ originals.T).argmax(dim=1)
            yield 100 * float((nearest == torch.arange(len(views), device=views.device)).float().mean())

    def chance(self, embedded: Embeddings, task: int) -> float:
        return 100 / len(embedded.pairs(task)[0])
