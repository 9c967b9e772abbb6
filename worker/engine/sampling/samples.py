"""The samples that are within reach, ready for the device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from retentia.shared.data.dataset import Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.tasks.split import Task
from retentia.shared.errors import RetentiaError
from retentia.shared.spec import Spec
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.modalities import views_for
from retentia.worker.engine.sampling.sample_set import SampleSet

_VALUES_PER_CHUNK = 256 * 32 * 32 * 3
_BATCHES_PER_CHUNK = 16  # With no gradients, so many take less memory than a step.
_RESIDENT_BYTES = 48 << 20
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True)
class Input:
    """One batch, as a network sees it."""

    views: list[Tensor]
    """Each is N × 3 × size × size from 0 to 1, or N encoded rows or texts, of the same N samples."""
    targets: Tensor | None = None
    """Class probabilities, and only for the supervised objective."""

    def joined(self, other: "Input") -> "Input":
        """This batch followed by the other."""
        views = [torch.cat(pair) for pair in zip(self.views, other.views, strict=True)]
        return Input(
            views, None if self.targets is None or other.targets is None else torch.cat([self.targets, other.targets])
        )

    def without_first(self, count: int) -> "Input":
        """The batch less its first `count` samples."""
        return Input([view[count:] for view in self.views], None if self.targets is None else self.targets[count:])


class OutOfReach(RetentiaError):
    """A method asked for a sample that is neither in the task at hand nor in its memory."""


class Samples:
    """Samples by their index. A method's are those of the task at hand and those in its memory, and no others."""

    tasks: list[Task]
    """Every task, with the indices of its samples that are within reach as `train`."""
    train: Indices
    """All of those."""

    def __init__(self, description: DataDescription, spec: Spec, device: torch.device) -> None:
        self.description, self.device = description, device
        self.modality, self.views = modality_named(description.modality), views_for(description, spec, device)
        self._largest_chunk = _BATCHES_PER_CHUNK * spec.train.batch_size
        self._anchor, self._classes = torch.empty(0, device=device), np.arange(len(description.classes))
        self.show()

    def show(self, *sets: SampleSet) -> None:
        """Puts these samples within reach, and no others. Where two sets have a sample, the first one's counts."""
        self.sets = [one for one in sets if len(one)]
        self._prepared = [self.views.prepared(one.x) for one in self.sets]
        self._ends = np.cumsum([len(one) for one in self.sets])
        indices, task_of, self._labels = (
            np.concatenate([_NONE, *(getattr(one, name) for one in self.sets)]) for name in ("indices", "tasks", "y")
        )
        self._indices, self._places = np.unique(indices, return_index=True)
        self.train = self._indices[task_of[self._places] >= 0]
        self.tasks = [
            Task(task.name, task.classes, self._indices[task_of[self._places] == number], _NONE)
            for number, task in enumerate(self.description.tasks)
        ]
        vars(self).pop("_resident", None)
        vars(self).pop("_all_targets", None)

    def take(self, indices: Indices) -> Tensor:
        """These samples on the device, as `views` takes them."""
        return self._take(self._find(indices))

    def labels(self, indices: Indices) -> Indices:
        """Positions in `description.classes`, and -1 for none. A self-supervised method must not ask."""
        return self._labels[self._find(indices)]

    def targets(self, indices: Indices) -> Tensor:
        """The labels as class probabilities. An unlabelled sample gets all zeros, and so no loss."""
        return self._targets(self._find(indices))

    def as_read(self, indices: Indices) -> NDArray[Any]:
        """These samples on the host, as in `Dataset.x`."""
        return self._gather([one.x for one in self.sets], self._find(indices))

    def ids(self, indices: Indices) -> list[str]:
        return self._gather([one.ids for one in self.sets], self._find(indices)).tolist() if len(indices) else []

    def augmented(self, indices: Indices, views: int, labelled: bool, rng: Generator) -> Input:
        places = self._find(indices)
        return Input(self.views.training(self._take(places), views, rng), self._targets(places) if labelled else None)

    def map(self, function: Callable[[Tensor], Tensor], indices: Indices) -> Tensor:
        """`function` of each of the `chunks`, joined."""
        return torch.cat([function(chunk) for chunk in self.chunks(indices)])

    def chunks(self, indices: Indices) -> Iterator[Tensor]:
        """What `take` gives, in chunks that suit the device."""
        per_chunk = _VALUES_PER_CHUNK * (1 if self.device.type == "cpu" else 8) // self._prepared[0][0].size
        size = min(max(per_chunk, 8), 4096, self._largest_chunk)
        return (self.take(indices[at : at + size]) for at in range(0, len(indices), size))

    @cached_property
    def _resident(self) -> Tensor | None:
        """All samples in one tensor: on a GPU with room for them, and on a CPU if they are few, to gather faster."""
        if self.description.has_large_images:
            return None
        size = sum(len(x) * x[0].nbytes for x in self._prepared)
        if self.device.type == "cpu" and size <= _RESIDENT_BYTES:
            return on_device(np.concatenate([x[:] for x in self._prepared]), self._anchor)
        if self.device.type == "cuda" and size <= torch.cuda.mem_get_info(self.device)[0] / 4:
            return torch.cat([torch.tensor(x[:], device=self.device) for x in self._prepared])
        return None

    def _take(self, places: Indices) -> Tensor:
        if self._resident is not None:
            return self._resident.index_select(0, on_device(places, self._anchor))
        return on_device(self._gather(self._prepared, places), self._anchor)

    def _targets(self, places: Indices) -> Tensor:
        table = self._all_targets
        return on_device(self._one_hot(places) if table is None else table.take(places, axis=0), self._anchor)

    @cached_property
    def _all_targets(self) -> NDArray[np.float32] | None:
        fits = 4 * len(self._labels) * len(self._classes) <= _RESIDENT_BYTES
        return self._one_hot(np.arange(len(self._labels))) if fits else None

    def _one_hot(self, places: Indices) -> NDArray[np.float32]:
        return (self._labels[places, None] == self._classes).astype(np.float32)

    def _find(self, indices: Indices) -> Indices:
        """The samples' positions in the sets, taken one after another."""
        indices = np.asarray(indices, np.int64)
        at = self._indices.searchsorted(indices)
        found = self._indices.take(at, mode="clip") if self.sets else _NONE
        if found.tobytes() != indices.tobytes():  # For a few, that is faster than comparing them as numbers.
            lost = indices[~np.isin(indices, self._indices)]
            raise OutOfReach(
                f"Sample {lost[0]} is neither in the task at hand nor in the method's memory. "
                "To use a sample after its task, add it to self.memory by the end of that task."
            )
        return self._places.take(at)

    def _gather(self, arrays: list[Any], places: Indices) -> NDArray[Any]:
        if not len(places) or places.max() < self._ends[0]:
            return np.asarray(arrays[0][places])
        source = self._ends.searchsorted(places, side="right")
        batch = np.empty((len(places), *arrays[0].shape[1:]), arrays[0].dtype)
        for number, (array, end) in enumerate(zip(arrays, self._ends, strict=True)):
            (rows,) = (source == number).nonzero()
            batch[rows] = array[places[rows] + (len(array) - end)]
        return batch
