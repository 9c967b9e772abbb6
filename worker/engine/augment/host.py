"""Handing the host's random draws to the device."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def on_device(array: NDArray[Any], like: Tensor) -> Tensor:
    tensor = torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)
    if like.is_cuda:  # From pinned memory, the copy does not wait for the work queued before it.
        return tensor.pin_memory().to(like.device, non_blocking=True)
    return tensor.to(like.device)
