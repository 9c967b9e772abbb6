"""Random streams that depend only on the seed, their purpose and the position in the run.

So a checkpoint holds no generator's state, and nothing that a method draws can disturb the weights, the order or the
views: with one seed, methods are compared on the very same batches.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

_callers_states = ContextVar[dict[torch.device, Tensor] | None]("callers_states", default=None)


class Purpose(IntEnum):
    WEIGHTS = 0
    ORDER = 1
    VIEWS = 2
    METHOD = 3
    SELECTION = 4
    PREVIEW = 5


def stream(seed: int, purpose: Purpose, *position: int) -> Generator:
    """The stream of `SeedSequence(seed, spawn_key=(purpose, *position))`, which is slower to build these words."""
    return Generator(np.random.PCG64(np.array([seed, 0, 0, 0, purpose, *position], np.uint32)))


@contextmanager
def own_generators() -> Iterator[None]:
    """Leaves the caller's generators as they were: the host's, and that of any device that is seeded within."""
    token = _callers_states.set(states := dict[torch.device, Tensor]())
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        _callers_states.reset(token)
        for device, state in states.items():
            torch.get_device_module(device).set_rng_state(state, device)


def draw_seed(rng: Generator) -> int:
    return int(rng.integers(2**63))


def seed_torch(seed: int, device: torch.device | None = None) -> None:
    """Seeds torch's own generators, the host's and the device's, which draw initial weights and dropout."""
    torch.default_generator.manual_seed(seed)
    if device and device.type != "cpu":
        if (states := _callers_states.get()) is not None and device not in states:
            states[device] = torch.get_device_module(device).get_rng_state(device)
        with torch.accelerator.device_index(device.index if device.type == "cuda" else None):
            torch.get_device_module(device).manual_seed(seed)


def normal_like(tensor: Tensor, rng: Generator) -> Tensor:
    generator = torch.Generator(tensor.device).manual_seed(draw_seed(rng))
    return torch.randn(tensor.shape, generator=generator, device=tensor.device)
