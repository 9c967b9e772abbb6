"""The optimiser and its learning rate."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from retentia.shared.spec.training import TrainOptions

OptimizerState = dict[str, Tensor]
"""By PARAMETER/SLOT, where a parameter goes by its number."""


def build_optimizer(
    parameters: list[nn.Parameter], options: TrainOptions, backbone: Iterable[nn.Parameter] = ()
) -> Optimizer:
    """Those of the parameters that are the `backbone`'s may have a rate of their own."""
    rate, decay = options.learning_rate, options.weight_decay
    apart = set(backbone) if options.backbone_learning_rate else set()
    groups = [{"params": [one for one in parameters if one not in apart]}]
    groups += [{"params": [one for one in parameters if one in apart]}] if apart else []
    if options.optimizer == "sgd":
        # Fused SGD cannot start a momentum buffer for a parameter whose first gradient comes late.
        return torch.optim.SGD(groups, rate, options.momentum, weight_decay=decay, foreach=True)
    kind = torch.optim.AdamW if options.optimizer == "adamw" else torch.optim.Adam
    return kind(groups, rate, weight_decay=decay, fused=True)


def set_learning_rate(optimizer: Optimizer, options: TrainOptions, share_done: float, share_of_step: float = 0) -> None:
    factor = (1 + math.cos(math.pi * share_done)) / 2 if options.schedule == "cosine" else 1
    if options.warmup:
        factor *= min(1, (share_done + share_of_step) / options.warmup)
    rates = options.learning_rate, options.backbone_learning_rate or options.learning_rate
    for group, rate in zip(optimizer.param_groups, rates, strict=False):
        group["lr"] = rate * factor


def optimizer_state(optimizer: Optimizer) -> OptimizerState:
    by_parameter = optimizer.state_dict()["state"].items()
    return {f"{at}/{name}": slot for at, slots in by_parameter for name, slot in slots.items() if slot is not None}


def load_optimizer(optimizer: Optimizer, stored: OptimizerState) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in stored.items():
        number, _, name = key.partition("/")
        state.setdefault(int(number), {})[name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    for parameter, slots in optimizer.state.items():
        for name, tensor in slots.items():
            # Files are row-major, and fused optimisers need their state laid out like the parameter.
            if tensor.shape == parameter.shape:
                slots[name] = torch.empty_like(parameter).copy_(tensor)
