"""Which samples each step sees."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.errors import RetentiaError
from retentia.shared.spec.training import TrainOptions
from retentia.worker.engine.sampling.randomness import Purpose, stream


@dataclass(frozen=True)
class StagePlan:
    """What a method wants of one stage."""

    tasks: list[int]
    """To train on; none for a stage that is only scored."""
    learned: int
    """How many tasks count as learned afterwards."""
    online: bool = False
    """Shows each sample once, whatever the run's options say."""
    rehearsals: int = 0
    """Epochs over the memory alone, after those over the tasks."""
    stored: int = 0
    """So many samples of the memory join the tasks' in each epoch; if it holds fewer, some more than once. The memory
    must then stay as it is until `end_task`."""


@dataclass(frozen=True)
class Draw:
    """The samples of one step."""

    indices: Indices
    is_first_showing: NDArray[np.bool_]
    """False for the few samples that fill up an epoch's last batch, having been shown in it already."""
    epoch: int
    epochs: int
    """Over the task. Any rehearsals count on from there."""
    rehearsal_step: int | None = None
    """Where the samples are the memory's: how many steps this epoch has had."""


class Stage:
    """The training that leads to one row of the accuracy matrix: for all methods but Multitask, one task.

    Its `index` counts from 0. It trains on `tasks` for `epochs` epochs, which make `steps` steps.
    """

    def __init__(
        self, index: int, plan: StagePlan, groups: list[Indices], options: TrainOptions, seed: int, slots: int = 0
    ) -> None:
        """A batch comes from one of the `groups`, so that rows of different tables are not contrasted.

        A rehearsal's epoch is as long as the memory has `slots`, however many are filled.
        """
        self.index, self.tasks, self.learned = index, plan.tasks, plan.learned
        self._groups, self._options, self._seed = groups, options, seed
        self._stored = plan.stored if len(groups) == 1 else 0
        self._is_online = options.online or plan.online
        self._passes = 1 if self._is_online else options.epochs
        self.epochs = self._passes + (plan.rehearsals if groups else 0)
        self._steps_per_epoch = sum(math.ceil((len(group) + self._stored) / options.batch_size) for group in groups)
        self._steps_per_rehearsal = math.ceil(slots / options.batch_size)
        self._task_steps = self._passes * self._steps_per_epoch
        self.steps = self._task_steps + (self.epochs - self._passes) * self._steps_per_rehearsal

    def draws(self, start: int = 0, stored: Callable[[], Indices] | None = None) -> Iterator[Draw]:
        """Each step's samples from step `start` on. `stored` gives the memory's, as they are needed."""
        return chain.from_iterable(self.phases(start, stored))

    def phases(self, start: int, stored: Callable[[], Indices] | None) -> Iterator[Iterator[Draw]]:
        """The `draws` over the tasks, and then those over the memory, which is not read until they are asked for."""
        if start < self._task_steps:
            yield self._over_the_tasks(start, stored() if stored else np.empty(0, np.int64))
        if stored and start < self.steps > self._task_steps:
            yield self._over_the_memory(max(0, start - self._task_steps), stored())

    def _over_the_memory(self, start: int, stored: Indices) -> Iterator[Draw]:
        if not len(stored):
            raise RetentiaError(f"The memory is empty after task {self.learned}, so there is nothing to rehearse.")
        size, (first, skip) = min(self._options.batch_size, len(stored)), divmod(start, self._steps_per_rehearsal)
        for epoch in range(self._passes + first, self.epochs):
            order = stream(self._seed, Purpose.ORDER, self.index, epoch).permutation(stored)
            for step, batch in list(enumerate(np.resize(order, (self._steps_per_rehearsal, size))))[skip:]:
                yield Draw(batch, np.zeros(size, bool), epoch, self._passes, rehearsal_step=step)
            skip = 0

    def _over_the_tasks(self, start: int, stored: Indices) -> Iterator[Draw]:
        first_epoch, skip = divmod(start, self._steps_per_epoch)
        groups = [np.append(group, np.resize(stored if len(stored) else group, self._stored)) for group in self._groups]
        for epoch in range(first_epoch, self._passes):
            rng = stream(self._seed, Purpose.ORDER, self.index, epoch)
            per_group = [self._batches(group, epoch, rng) for group in groups]
            # Groups take turns, each spread evenly over the epoch.
            timed = [((at + 0.5) / len(draws), draw) for draws in per_group for at, draw in enumerate(draws)]
            yield from (draw for _, draw in sorted(timed, key=lambda pair: pair[0])[skip:])
            skip = 0

    def _batches(self, group: Indices, epoch: int, rng: Generator) -> list[Draw]:
        """The last batch is filled up from the first, so that no sample is dropped and no batch is tiny."""
        size = min(self._options.batch_size, len(group))
        length = len(group) if self._is_online else math.ceil(len(group) / size) * size
        order, is_first = np.resize(rng.permutation(group), length), np.arange(length) < len(group)
        return [
            Draw(order[at : at + size], is_first[at : at + size], epoch, self._passes) for at in range(0, length, size)
        ]
