"""The run's data, ready for the device."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import one_hot

from retentia.shared.data.dataset import Indices
from retentia.shared.data.encoding import fit_encoding
from retentia.shared.data.split import TaskSequence
from retentia.shared.spec import Spec
from retentia.worker.engine.augment import Views
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.augment.images import ImageViews
from retentia.worker.engine.augment.rows import RowViews

_VALUES_PER_CHUNK = 256 * 32 * 32 * 3


@dataclass(frozen=True)
class Input:
    """One batch, as a network sees it."""

    views: list[Tensor]
    targets: Tensor | None = None
    """Class probabilities, and only for the supervised objective."""

    def joined(self, other: "Input") -> "Input":
        views = [torch.cat(pair) for pair in zip(self.views, other.views, strict=True)]
        return Input(
            views, None if self.targets is None or other.targets is None else torch.cat([self.targets, other.targets])
        )

    def without_first(self, count: int) -> "Input":
        return Input([view[count:] for view in self.views], None if self.targets is None else self.targets[count:])


class Samples:
    def __init__(self, sequence: TaskSequence, spec: Spec, device: torch.device) -> None:
        self.data, self.tasks, self.device = sequence.data, sequence.tasks, device
        self.train = np.concatenate([task.train for task in self.tasks])
        # Rows that arrive later leave their table's statistics alone, or the trained encoder's inputs would shift.
        trains, original = [task.train for task in self.tasks], len(self.tasks) - sequence.appended
        groups = [np.concatenate(trains[:original]), *trains[original:]]
        self.encoding = fit_encoding(self.data, groups) if self.data.tables else None
        self.views: Views = ImageViews(spec.augment)
        if self.encoding:
            self.views = RowViews(self.encoding, spec.augment.corruption, spec.data.numbers == "quantile", device)
        self._host = self.encoding.apply(np.asarray(self.data.x, float)) if self.encoding else self.data.x
        self._anchor = torch.empty(0, device=device)
        # On a CPU the array already is where it is needed, and may be memory-mapped.
        fits = device.type == "cuda" and self._host.nbytes < torch.cuda.mem_get_info(device)[0] / 4
        self._resident = torch.tensor(self._host, device=device) if fits else None

    def take(self, indices: Indices) -> Tensor:
        if self._resident is None:
            return on_device(np.asarray(self._host[indices]), self._anchor)
        return self._resident[on_device(indices, self._anchor)]

    def augmented(self, indices: Indices, views: int, labelled: bool, rng: Generator) -> Input:
        return Input(self.views.training(self.take(indices), views, rng), self._targets(indices) if labelled else None)

    def map(self, function: Callable[[Tensor], Tensor], indices: Indices) -> Tensor:
        """`function` of the stored samples, in chunks that suit the device."""
        per_chunk = _VALUES_PER_CHUNK * (1 if self.device.type == "cpu" else 8) // self._host[0].size
        size = min(max(per_chunk, 8), 4096)
        return torch.cat([function(self.take(indices[at : at + size])) for at in range(0, len(indices), size)])

    def _targets(self, indices: Indices) -> Tensor:
        """An unlabelled sample gets all zeros, and so adds nothing to the loss."""
        labels = on_device(self.data.y[indices] + 1, self._anchor)
        return one_hot(labels, len(self.data.classes) + 1)[:, 1:].float()
