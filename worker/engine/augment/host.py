"""Handing the host's random draws to the device."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_ALIGNMENT = 16


def on_device(array: NDArray[Any], like: Tensor) -> Tensor:
    tensor = torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)
    if like.is_cpu:
        return tensor
    if like.is_cuda:  # From pinned memory, the copy does not wait for the work queued before it.
        return tensor.pin_memory().to(like.device, non_blocking=True)
    return tensor.to(like.device)


def all_on_device(arrays: Sequence[NDArray[Any]], like: Tensor) -> list[Tensor]:
    """`on_device` of each array, in one copy, since on MPS every copy waits."""
    tensors = [on_device(array, torch.empty(0)) for array in arrays]
    if like.is_cpu or not tensors:
        return tensors
    pieces = [tensor.numpy().tobytes() for tensor in tensors]
    padded = [piece + bytes(-len(piece) % _ALIGNMENT) for piece in pieces]
    sent = on_device(np.frombuffer(bytearray().join(padded), np.uint8), like).split(list(map(len, padded)))
    return [part[: one.nbytes].view(one.dtype).view(one.shape) for part, one in zip(sent, tensors, strict=True)]


class Transform(NamedTuple):
    """Something to do to a batch, whose random choices have been made."""

    draws: list[NDArray[Any]]
    apply: Callable[..., Tensor]
    """Takes the batch and then the `draws`, on its device."""


def compose(transforms: Sequence[Transform]) -> Transform:
    def apply(batch: Tensor, *draws: Tensor) -> Tensor:
        left = iter(draws)
        for transform in transforms:
            batch = transform.apply(batch, *islice(left, len(transform.draws)))
        return batch

    return Transform([draw for transform in transforms for draw in transform.draws], apply)


def on_rows(chosen: NDArray[np.int64], transform: Transform) -> Transform:
    """The transform of only the chosen samples, in place."""

    def apply(batch: Tensor, rows: Tensor, *draws: Tensor) -> Tensor:
        return batch.index_copy_(0, rows, transform.apply(batch.index_select(0, rows), *draws))

    return Transform([chosen, *transform.draws], apply)


def transformed(batch: Tensor, transform: Transform) -> Tensor:
    return transform.apply(batch, *all_on_device(transform.draws, batch))
