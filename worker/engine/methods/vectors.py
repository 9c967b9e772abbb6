"""Parameters, and their gradients, as one vector."""

from collections.abc import Sequence

import torch
from torch import Tensor


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def flatten_gradients(parameters: Sequence[Tensor]) -> Tensor:
    return flatten([torch.zeros_like(p) if p.grad is None else p.grad for p in parameters])


def add_to_gradients(parameters: Sequence[Tensor], vector: Tensor) -> None:
    for parameter, part in zip(parameters, vector.split([p.numel() for p in parameters]), strict=True):
        if parameter.grad is not None:
            parameter.grad += part.view(parameter.shape)
