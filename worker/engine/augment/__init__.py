"""From stored samples to a network's inputs, a whole batch at a time, on the device.

Each sample's random choices are drawn on the host, where they cost next to nothing. The views are then the same on
every device, and a step never waits for the GPU to say what it drew.
"""

from typing import Protocol

from numpy.random import Generator
from torch import Tensor


class Views(Protocol):
    def clean(self, samples: Tensor) -> Tensor:
        """The samples as a network takes them, unaugmented."""

    def raw(self, samples: Tensor) -> Tensor:
        """The samples as flat vectors, for the floor of kNN on the inputs."""

    def training(self, samples: Tensor, count: int, rng: Generator) -> list[Tensor]:
        """`count` views of every sample."""

    def replay(self, samples: Tensor, rng: Generator) -> Tensor:
        """The one mild view that stored samples get."""
