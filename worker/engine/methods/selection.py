"""Choosing a task's share of the memory, and measuring the choice."""

from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from pydantic import BaseModel
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import Indices
from retentia.shared.data.tasks.split import Task
from retentia.shared.errors import RetentiaError
from retentia.shared.parts.groups import MemoryEdit, SelectionOptions
from retentia.shared.results.result import MemoryQuality
from retentia.worker.engine.knn import nearest
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.plugins.parts import part_class
from retentia.worker.engine.sampling.schedule import Stage
from retentia.worker.engine.selectors.base import Candidates
from retentia.worker.engine.selectors.entropy import log_determinant


class Selecting(Method):
    """Fills its memory at each task's end, with samples that a selector picks and the user may edit."""

    needs_slot_per_task = True
    memory_options: ClassVar[tuple[str, ...]] = (*Method.memory_options, "memory_fraction", "selector")
    Options: ClassVar[type[BaseModel]] = SelectionOptions

    def end_task(self, stage: Stage, rng: Generator) -> MemoryQuality:
        self.trim_tasks()
        task = self.samples.tasks[stage.index]
        z = self.embed(task.train)
        picks, quality = select(self, task, z, self.options.selector, self._share(task), rng)
        self.stored(self.memory.append(task.train[picks]), z, picks)
        return quality

    def curate(self, edit: MemoryEdit) -> None:
        """Pinned samples go first, and push the selector's latest picks out where the task's share is full."""
        task = self.samples.tasks[edit.after_task - 1]
        row_of = {index: row for row, index in enumerate(task.train.tolist())}
        kept = [
            index for index in dict.fromkeys([*edit.pin, *self.memory.indices.tolist()]) if index not in edit.remove
        ]
        picks = np.array([row_of[index] for index in kept if index in row_of][: self._share(task)], np.int64)
        self.keep_slots(np.flatnonzero(~np.isin(self.memory.indices, [*task.train, *edit.remove])))
        if len(picks):
            self.stored(self.memory.append(task.train[picks]), self.embed(task.train), picks)

    def stored(self, slots: slice, z: Tensor, picks: Indices) -> None:
        """Called once the `picks` among a task's embeddings `z` have gone to these slots."""

    def _share(self, task: Task) -> int:
        return share_of(self.options.memory, self.options.memory_fraction, len(self.samples.tasks), len(task.train))


def share_of(memory: int, fraction: float | None, tasks: int, size: int) -> int:
    """How many slots go to a task of `size` samples."""
    share = max(1, memory // tasks)
    return min(share, max(1, int(fraction * size + 1e-9))) if fraction else share


def select(
    method: Method, task: Task, z: Tensor, selector: str, count: int, rng: Generator
) -> tuple[Indices, MemoryQuality]:
    """Rows of `z`, which embeds the task's training samples. A task no larger than its share is kept whole."""

    @torch.no_grad()
    def encode_views(views: int, rng: Generator) -> Tensor:
        def encode(chunk: Tensor) -> Tensor:
            augmented = method.samples.views.training(chunk, views, rng)
            return normalize(torch.stack([method.encoder(view).z for view in augmented], dim=1), dim=2)

        with evaluating(method):
            return method.samples.map(encode, task.train)

    if len(z) <= count:
        picks = np.arange(len(z))
    else:
        kind = part_class("selector", selector)
        own = method.spec.selector if selector == getattr(method.options, "selector", None) else {}
        chosen = kind(kind.read_options(own))(Candidates(z, len(task.classes), encode_views), count, rng)
        picks = torch.as_tensor(chosen).cpu().numpy().astype(np.int64)
        if picks.shape != (count,) or len(set(picks.tolist()) & set(range(len(z)))) < count:
            raise RetentiaError(f"The selector {selector} must give {count} different rows, from 0 to {len(z) - 1}.")
    return picks, quality_of(z, picks)


def quality_of(z: Tensor, picks: Indices) -> MemoryQuality:
    if not len(picks):
        return MemoryQuality(log_determinant=0, coverage=0)
    coverage = float(nearest(z, z[picks], 1).values.mean())
    return MemoryQuality(log_determinant=log_determinant(z[picks]), coverage=coverage)


def noise_radii(z: Tensor, picks: Indices, neighbours: int) -> Tensor:
    """Each pick's radius: the mean standard deviation of its nearest samples' dimensions, itself included."""
    if min(neighbours, len(z)) < 2:
        return z.new_zeros(len(picks))
    return torch.stack([z[around].std(dim=0).mean() for around in nearest(z[picks], z, neighbours).indices])
