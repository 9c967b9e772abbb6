"""The built-in scores."""

from collections.abc import Callable, Iterator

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
from retentia.worker.engine.evaluation.classic import fit_probe, roc_auc
from retentia.worker.engine.evaluation.embeddings import Embeddings

Fitted = tuple[Indices, Callable[[np.ndarray], np.ndarray]]
"""The classes that a head was fitted on, and what takes features to a score for each of them."""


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


class Linear(Score, name="linear", title="Linear probe"):
    """a linear probe over all classes so far"""

    pools_tasks = True
    raw_floor = "all-seen"

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        predict = fit_probe(*embedded.train_of_seen())
        return (embedded.accuracy(task, predict(embedded.test(task).features.cpu().numpy())) for task in tasks)

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task, embedded.seen)


class _Answering(Score):
    """A head over all classes so far. It is fitted once for each row, though class-IL and task-IL may ask it too."""

    pools_tasks = True
    can_answer = True
    raw_floor = "all-seen"
    _fitted: tuple[Embeddings, Fitted] | None = None

    def fit(self, embedded: Embeddings) -> Fitted:
        raise NotImplementedError

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        return (embedded.accuracy(task, self.answers(embedded, task).argmax(axis=1)) for task in tasks)

    def answers(self, embedded: Embeddings, task: int) -> np.ndarray:
        if not self._fitted or self._fitted[0] is not embedded:
            self._fitted = embedded, self.fit(embedded)
        (classes, score), features = self._fitted[1], embedded.test(task).features.cpu().numpy()
        answers = np.full((len(features), embedded.classes), -np.inf)
        answers[:, classes] = score(features)
        return answers

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task, embedded.seen)


class _FromStoredFeatures(_Answering):
    @classmethod
    def is_always_recorded(cls, data: DataDescription) -> bool:
        return data.base is not None


class Prototypes(_FromStoredFeatures, name="prototypes", title="Class means"):
    """the nearest class mean among all classes so far"""

    def fit(self, embedded: Embeddings) -> Fitted:
        head = fit_prototypes(*embedded.train_of_seen())
        return head.classes, head.scores


class RidgeOptions(Options):
    widen: int | None = Field(None, ge=1, le=16_384)
    """First projects the features to so many, at random and through a ReLU, as RanPAC does. Empty does not."""


class Ridge(_FromStoredFeatures, name="ridge"):
    """a ridge head over all classes so far"""

    Options = RidgeOptions

    def fit(self, embedded: Embeddings) -> Fitted:
        head = fit_ridge(*embedded.train_of_seen(), self.options.widen)[0]
        return head.classes, head.scores


class Kernel(_Answering, name="kernel", title="Smoothed kernel ridge"):
    """a model's head over all classes so far, which gains from unlabelled samples too"""

    def fit(self, embedded: Embeddings) -> Fitted:
        features, labels = embedded.train_of_seen()
        vectors, (classes, codes) = (
            np.concatenate([features, *embedded.unlabelled_of_seen()]),
            np.unique(labels, return_inverse=True),
        )
        codes = np.pad(codes, (0, len(vectors) - len(codes)), constant_values=UNLABELLED)
        return classes, fit_kernel(Neighbourhood(vectors), codes, np.arange(len(codes))).kernel.chances


class Classifier(Score, name="classifier"):
    """the supervised objective's own output layer, among all classes so far"""

    pools_tasks = True
    needs_classifier = True
    raw_floor = "all-seen"

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        return (embedded.accuracy(task, embedded.logits(task).argmax(dim=1).cpu().numpy()) for task in tasks)

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task, embedded.seen)


class ClassIL(Classifier, name="class-il", title="Class-IL"):
    """a supervised method's own answer, among all classes so far"""

    reads_answers = True

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float]:
        return (embedded.accuracy(task, embedded.answers(task).argmax(axis=1)) for task in tasks)


class TaskIL(Score, name="task-il", title="Task-IL"):
    """a supervised method's own answer, among the classes of the sample's task"""

    needs_classifier = True
    reads_answers = True
    raw_floor = "within-task"

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterator[float | None]:
        for task in tasks:
            if task in embedded.seen:
                own = embedded.classes_of(task)
                yield embedded.accuracy(task, own[embedded.answers(task)[:, own].argmax(axis=1)])
            else:
                yield None

    def chance(self, embedded: Embeddings, task: int) -> float:
        return embedded.majority(task)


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
