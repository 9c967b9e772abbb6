"""What a score is."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.results.conditions import WITHOUT_COPIES
from retentia.worker.engine.evaluation.embeddings import Embeddings
from retentia.worker.engine.plugins.parts import Part


class Score(Part):
    """A way to score an encoder on each task, in percent, where higher is better. `evaluation.protocol` chooses one.

    Forgetting, the transfers and the floors of the untrained encoder and the raw inputs all follow from `scores`.

        class Nearest(retentia.Score, name="nearest"):
            def scores(self, embedded, tasks):
                for task in tasks:
                    train, test = embedded.train(task), embedded.test(task)
                    found = train.labels[(test.features @ train.features.T).argmax(1)]
                    yield 100 * float((found == test.labels).float().mean())
    """

    kind = "score"
    declared = ("pools_tasks", "only_beside", "needs_classifier", "raw_floor", "reads_answers", "can_answer")
    pools_tasks: ClassVar[bool] = False
    """It compares samples of different tasks. It then scores only the tasks learned so far, and it is refused where
    tasks have no common columns or a network each."""
    only_beside: ClassVar[bool] = False
    """It is recorded beside the chosen score wherever it applies, and cannot be chosen itself."""
    needs_classifier: ClassVar[bool] = False
    """It reads `Embeddings.logits`, and so is refused where the supervised objective has trained none."""
    reads_answers: ClassVar[bool] = False
    """It scores the method's own answers. It is recorded for every run that has some, with no untrained floor."""
    can_answer: ClassVar[bool] = False
    """It is a head with `answers`, which are those of a run of the method frozen."""
    needs_labels: ClassVar[bool] = True
    raw_floor: ClassVar[str | None] = None
    """Another score, to take on the raw inputs in its place, where this one would be too slow on them."""

    @classmethod
    def is_always_recorded(cls, data: DataDescription) -> bool:
        """Whether it is recorded even where another score is chosen. Only the built-in scores are asked."""
        return False

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterable[float | None]:
        """A score for each of these tasks, or None where it is undefined. Each has training and test samples."""
        raise NotImplementedError

    def answers(self, embedded: Embeddings, task: int) -> np.ndarray:
        """If it `can_answer`: the task's test samples × classes, highest for the answer, and −∞ for those to come."""
        raise NotImplementedError

    def chance(self, embedded: Embeddings, task: int) -> float | None:
        """The lowest floor: what a guess would score. `embedded.majority` gives that for an accuracy."""
        return None


class WithoutCopies(Score):
    """Another score, on only those test samples that have no copy among the training samples."""

    def __init__(self, score: Score, copies: Indices) -> None:
        self._score, self._copies = score, copies
        raw_floor = score.raw_floor and f"{score.raw_floor}{WITHOUT_COPIES}"
        vars(self).update(pools_tasks=score.pools_tasks, reads_answers=score.reads_answers)
        vars(self).update(raw_floor=raw_floor, code_hash=score.code_hash)

    def scores(self, embedded: Embeddings, tasks: list[int]) -> Iterable[float | None]:
        rest = embedded.without(self._copies)
        left = [task for task in rest.scorable(with_labels=True) if task in tasks]
        return map(dict(zip(left, self._score.scores(rest, left) if left else [], strict=True)).get, tasks)

    def chance(self, embedded: Embeddings, task: int) -> float | None:
        rest = embedded.without(self._copies)
        return self._score.chance(rest, task) if task in rest.scorable(with_labels=True) else None
