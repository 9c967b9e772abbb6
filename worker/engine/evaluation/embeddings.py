"""The tasks' samples as features, which is all that a score gets to see."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.worker.engine import knn
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.samples import Samples

Split = tuple[Indices, Indices]
"""One task's labelled training samples, and its test samples."""
Encode = Callable[[Tensor, int], Tensor]
"""From a network's input and its task to unit vectors."""
Answer = Callable[["Embeddings", int], np.ndarray]
"""Gives `Embeddings.answers` of a task."""

_PAIRED_SAMPLES = 256


class Labelled(NamedTuple):
    features: Tensor
    """Unit vectors, a row per sample."""
    labels: Tensor
    """Class numbers, from 0 up to `Embeddings.classes`."""


class Embeddings:
    """Every task, through one encoder. Tasks count from 0, and each is encoded when it is first asked for."""

    def __init__(
        self,
        samples: Samples,
        splits: list[Split],
        learned: int,
        neighbours: int,
        encode: Encode | None,
        classify: Callable[[Tensor], Tensor] | None = None,
        most_unlabelled: int | None = None,
        answer: Answer | None = None,
    ) -> None:
        """With no `encode`, the features are the raw inputs, which as floats may be too large to keep."""
        self._samples, self._splits, self._k, self._encode = samples, splits, neighbours, encode
        self._classify, self._learned, self._most_unlabelled = classify, learned, most_unlabelled
        self._unlabelled: dict[int, np.ndarray] = {}
        self._answer, self._answers = answer, dict[int, np.ndarray]()
        self.classes = len(samples.description.classes)
        self.seen = [task for task, (train, _) in enumerate(splits[:learned]) if len(train)]
        """The tasks learned so far that have labels."""
        is_kept = encode or samples.description.has_large_images
        self._labelled: Callable[[int, bool], Labelled] = cache(self._read) if is_kept else self._read
        self._own_neighbours: dict[int, knn.Neighbours] = {}
        self._pairs: dict[int, tuple[Tensor, Tensor]] = {}

    def at(self, learned: int) -> "Embeddings":
        """A view of these features, which are not computed again, once so many tasks have been learned."""
        later = copy.copy(self)
        later._learned, later._answers = learned, {}
        later.seen = [task for task, (train, _) in enumerate(self._splits[:learned]) if len(train)]
        return later

    def without(self, excluded: Indices) -> "Embeddings":
        """A view of these features that lacks some test samples."""
        view, kept = copy.copy(self), [np.flatnonzero(~np.isin(test, excluded)) for _, test in self._splits]

        def labelled(task: int, test: bool) -> Labelled:
            whole = self._labelled(task, test)
            return Labelled(*(part[torch.from_numpy(kept[task])] for part in whole)) if test else whole

        view._splits = [(train, test[own]) for (train, test), own in zip(self._splits, kept, strict=True)]
        view._labelled, view._own_neighbours = labelled, {}
        view._answer, view._answers = lambda _, task: self.answers(task)[kept[task]], {}
        return view

    def train(self, task: int) -> Labelled:
        """The task's labelled training samples, unaugmented."""
        return self._labelled(task, False)

    def train_of_seen(self) -> tuple[np.ndarray, Indices]:
        """The features and labels of `train` for all tasks so far, on the host."""
        features, labels = (torch.cat(part).cpu().numpy() for part in zip(*map(self.train, self.seen), strict=True))
        return features, labels

    def unlabelled_of_seen(self) -> list[np.ndarray]:
        """For each task so far that has any, the features of its training samples with no label, on the host."""
        for number, task in enumerate(self._samples.tasks[: self._learned]):
            indices = task.train[self._samples.labels(task.train) == UNLABELLED][: self._most_unlabelled]
            if len(indices) and number not in self._unlabelled:
                self._unlabelled[number] = self._features(number, indices).cpu().numpy()
        return [features for number, features in sorted(self._unlabelled.items()) if number < self._learned]

    def test(self, task: int) -> Labelled:
        """The task's test samples, unaugmented."""
        return self._labelled(task, True)

    def logits(self, task: int) -> Tensor:
        """Test samples × classes, from the supervised objective's output layer. Classes yet to be seen get −∞."""
        classify = self._classify
        assert classify
        return self.among_seen(torch.cat([classify(x) for x in self.test_inputs(task)]))

    def answers(self, task: int) -> np.ndarray:
        """Test samples × classes, on the host: the method's own scores. Classes yet to be seen get −∞."""
        assert self._answer
        if task not in self._answers:
            self._answers[task] = self._answer(self, task)
        return self._answers[task]

    def test_inputs(self, task: int) -> Iterator[Tensor]:
        """The task's test samples as a network takes them, unaugmented and in chunks."""
        return map(self._samples.views.clean, self._samples.chunks(self._splits[task][1]))

    def among_seen(self, scores: Tensor) -> Tensor:
        """Samples × classes, with −∞ for the classes that no training sample so far has."""
        seen = self._samples.labels(np.concatenate([self._splits[one][0] for one in self.seen]))
        is_unseen = torch.from_numpy(np.bincount(seen, minlength=self.classes) == 0)
        return scores.masked_fill(is_unseen.to(scores.device), -torch.inf)

    def classes_of(self, task: int) -> Indices:
        """The numbers of the task's own classes."""
        return np.array(self._samples.tasks[task].classes)

    def pairs(self, task: int) -> tuple[Tensor, Tensor]:
        """Unit vectors of up to 256 of the task's test samples, and of an augmented view of each. They need no labels.

        The samples and the views are the same for every seed and every row, so that scores can be compared.
        """
        if task not in self._pairs:
            views, chosen = self._samples.views, stream(0, Purpose.PREVIEW).permutation(self._samples.tasks[task].test)
            stored = self._samples.take(chosen[:_PAIRED_SAMPLES])
            originals, augmented = (
                torch.cat([self._encode(chunk, task) for chunk in x.split(32)])
                if self._encode
                else normalize(views.flat(x))
                for x in (views.clean(stored), views.training(stored, 2, stream(0, Purpose.VIEWS, task))[-1])
            )
            self._pairs[task] = originals, augmented
        return self._pairs[task]

    def scorable(self, with_labels: bool) -> list[int]:
        """The tasks that have enough samples."""
        if with_labels:
            return [task for task, (train, test) in enumerate(self._splits) if len(train) and len(test)]
        return [number for number, task in enumerate(self._samples.tasks) if len(task.test) > 1]

    def truth(self, task: int) -> Indices:
        """The labels of `test`, on the host."""
        return self._samples.labels(self._splits[task][1])

    def votes(self, task: int, banks: Sequence[int] | None = None) -> np.ndarray:
        """Test samples × classes: the weighted kNN's shares, among the training samples of `banks`, or its own."""
        queries = cache(lambda: self.test(task).features)
        if task not in self._own_neighbours:
            self._own_neighbours[task] = knn.neighbours(queries(), *self.train(task), self._k)
        found = self._own_neighbours[task]
        if banks is not None:
            parts = [found if bank == task else knn.neighbours(queries(), *self.train(bank), self._k) for bank in banks]
            found = knn.merge(parts, self._k)
        return knn.vote(found, self.classes).cpu().numpy()

    def accuracy(self, task: int, predicted: np.ndarray | np.integer) -> float:
        """The share of these class numbers that are right for the task's test samples, in percent."""
        return 100 * float(np.mean(predicted == self.truth(task)))

    def majority(self, task: int, banks: Sequence[int] | None = None) -> float:
        """The accuracy of always answering with the most frequent class among the same training samples."""
        labels = self._samples.labels(np.concatenate([self._splits[bank][0] for bank in banks or [task]]))
        return self.accuracy(task, np.bincount(labels).argmax())

    def _read(self, task: int, test: bool) -> Labelled:
        samples, indices = self._samples, self._splits[task][test]
        return Labelled(self._features(task, indices), torch.from_numpy(samples.labels(indices)).to(samples.device))

    def _features(self, task: int, indices: Indices) -> Tensor:
        samples, encode = self._samples, self._encode

        def features(chunk: Tensor) -> Tensor:
            return encode(samples.views.clean(chunk), task) if encode else normalize(samples.views.raw(chunk))

        return samples.map(features, indices)
