"""Which samples each step sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.spec.training import TrainOptions
from retentia.worker.engine.learning.randomness import Purpose, stream


@dataclass(frozen=True)
class StagePlan:
    """What a method wants of one stage."""

    tasks: list[int]
    """To train on; none for a stage that is only scored."""
    learned: int
    """How many tasks count as learned afterwards."""


@dataclass(frozen=True)
class Draw:
    """The samples of one step."""

    indices: Indices
    is_first_showing: NDArray[np.bool_]
    """False for the few samples that fill up an epoch's last batch, having been shown in it already."""
    epoch: int
    epochs: int


class Stage:
    """The training that leads to one row of the accuracy matrix: for all methods but Multitask, one task.

    Its `index` counts from 0. It trains on `tasks` for `epochs` epochs, which make `steps` steps.
    """

    def __init__(self, index: int, plan: StagePlan, groups: list[Indices], options: TrainOptions, seed: int) -> None:
        """A batch comes from one of the `groups`, so that rows of different tables are not contrasted."""
        self.index, self.tasks, self.learned = index, plan.tasks, plan.learned
        self._groups, self._options, self._seed = groups, options, seed
        self.epochs = 1 if options.online else options.epochs
        self._steps_per_epoch = sum(math.ceil(len(group) / options.batch_size) for group in groups)
        self.steps = self.epochs * self._steps_per_epoch

    def draws(self, start: int = 0) -> Iterator[Draw]:
        if start == self.steps:
            return
        first_epoch, skip = divmod(start, self._steps_per_epoch)
        for epoch in range(first_epoch, self.epochs):
            rng = stream(self._seed, Purpose.ORDER, self.index, epoch)
            per_group = [self._batches(group, epoch, rng) for group in self._groups]
            # Groups take turns, each spread evenly over the epoch.
            timed = [((at + 0.5) / len(draws), draw) for draws in per_group for at, draw in enumerate(draws)]
            yield from (draw for _, draw in sorted(timed, key=lambda pair: pair[0])[skip:])
            skip = 0

    def _batches(self, group: Indices, epoch: int, rng: Generator) -> list[Draw]:
        """The last batch is filled up from the first, so that no sample is dropped and no batch is tiny."""
        size = min(self._options.batch_size, len(group))
        length = len(group) if self._options.online else math.ceil(len(group) / size) * size
        order, is_first = np.resize(rng.permutation(group), length), np.arange(length) < len(group)
        return [
            Draw(order[at : at + size], is_first[at : at + size], epoch, self.epochs) for at in range(0, length, size)
        ]
