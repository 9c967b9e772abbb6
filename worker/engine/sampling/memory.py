"""Which samples a method has kept. How they are chosen is the method's business, or a selector's."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from retentia.shared.data.dataset import Indices
from retentia.shared.errors import RetentiaError
from retentia.worker.engine.sampling.sample_set import SampleSet
from retentia.worker.engine.sampling.schedule import Draw


class Memory(nn.Module):
    """Up to `capacity` slots, each with a sample's index. It owns a copy of each sample, which outlives the task.

    A method puts indices of the task at hand into the slots, and can ask `Method.view` for them ever after. Whatever
    else it knows of each slot goes in buffers of `capacity` rows. The slots live on the host, so that drawing from
    them never waits for the device.
    """

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.indices: Indices = np.empty(0, np.int64)
        self.offered = 0
        self.samples: list[SampleSet] = []
        """The copies. While a task is learned, those of its own samples have not been made yet."""

    def __len__(self) -> int:
        return len(self.indices)

    def draw(self, count: int, rng: Generator) -> Indices:
        """`count` different slots at random, or all that are filled."""
        return rng.choice(len(self), min(count, len(self)), replace=False)

    def append(self, indices: Indices) -> slice:
        """Stores these samples in the next free slots, and returns those."""
        if len(self) + len(indices) > self.capacity:
            raise RetentiaError(
                f"The method stores {len(self) + len(indices)} samples, and its memory has {self.capacity} slots. "
                "Their number is the option `memory`, which comes with retentia.MemoryOptions."
            )
        self.indices = np.concatenate([self.indices, np.asarray(indices, np.int64)])
        return slice(len(self) - len(indices), len(self))

    def offer(self, draw: Draw, rng: Generator) -> dict[int, int]:
        """Reservoir sampling. Returns, for each slot that changed, the new sample's row in the batch.

        Each sample is offered in just one of its task's epochs. The reservoir so follows the stream gradually, yet
        every sample has the same chance and none is stored twice.
        """
        changed = {}
        for row, (index, is_first) in enumerate(
            zip(draw.indices.tolist(), draw.is_first_showing.tolist(), strict=True)
        ):
            if not is_first or index % draw.epochs != draw.epoch:
                continue
            self.offered += 1
            if len(self.indices) < self.capacity:
                changed[self.append(draw.indices[row : row + 1]).start] = row
            elif (slot := int(rng.integers(self.offered))) < self.capacity:
                self.indices[slot], changed[slot] = draw.indices[row], row
        return changed

    def copy_from(self, sets: Sequence[SampleSet]) -> None:
        """Keeps the samples of these sets that have a slot, and no others."""
        kept = [one.where(np.isin(one.indices, self.indices)) for one in sets]
        self.samples = [SampleSet.copied(kept)] if any(kept) else []

    def get_extra_state(self) -> Tensor:
        return torch.from_numpy(np.append(self.indices, self.offered))

    def set_extra_state(self, state: Tensor) -> None:
        self.indices, self.offered = state[:-1].numpy().copy(), int(state[-1])
