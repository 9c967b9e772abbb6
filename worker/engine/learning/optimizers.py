"""The optimiser and its learning rate."""

import math
from collections.abc import Iterable
from inspect import unwrap
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from retentia.shared.spec.training import TrainOptions

OptimizerState = dict[str, Tensor]
"""By PARAMETER/SLOT, where a parameter goes by its number."""
_CARRIED = "carried_momentum"


class _WithoutCompiler(Optimizer):
    """torch hides this method from its compiler, and imports that to do so, which takes longer than a small run."""

    add_param_group = unwrap(Optimizer.add_param_group)


class _Adam(_WithoutCompiler, torch.optim.Adam): ...


class _AdamW(_WithoutCompiler, torch.optim.AdamW): ...


class _SGD(_WithoutCompiler, torch.optim.SGD): ...


class _PlainSGD(_SGD):
    """With no momentum and no decay, torch takes longer to sort a small network's tensors than to add them."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if moved := [one for one in group["params"] if one.grad is not None]:
                torch._foreach_add_(moved, [one.grad for one in moved], alpha=-group["lr"])


def build_optimizer(
    parameters: list[nn.Parameter], options: TrainOptions, backbone: Iterable[nn.Parameter] = ()
) -> Optimizer:
    """The optimiser of these parameters. Those that are the `backbone`'s may have a rate of their own."""
    rate, decay = options.learning_rate, options.weight_decay
    apart = set(backbone) if options.backbone_learning_rate else set()
    groups: list[dict[str, Any]] = [{"params": [one for one in parameters if one not in apart]}]
    groups += [{"params": [one for one in parameters if one in apart], "is_backbone": True}] if apart else []
    if options.optimizer == "lars":
        return _lars(groups, options)
    if options.optimizer == "sgd" and not (options.momentum or decay):
        return _PlainSGD(groups, rate)
    if options.optimizer == "sgd":
        # Fused SGD cannot start a momentum buffer for a parameter whose first gradient comes late.
        return _SGD(groups, rate, options.momentum, weight_decay=decay, foreach=True)
    kind = _AdamW if options.optimizer == "adamw" else _Adam
    return kind(groups, rate, weight_decay=decay, fused=True)


def _lars(groups: list[dict[str, Any]], options: TrainOptions) -> Optimizer:
    """Biases and BatchNorm are neither scaled nor decayed, as in SimCLR and BYOL."""
    from timm.optim.lars import Lars  # Slow to import.

    layers = {"weight_decay": options.weight_decay, "always_adapt": True}
    parts = [
        group | own | {"params": [one for one in group["params"] if (one.ndim > 1) == bool(own)]}
        for group in groups
        for own in (layers, {})
    ]
    return Lars(parts, options.learning_rate, options.momentum, trust_coeff=options.trust)


def make_room_for_momentum(method: nn.Module) -> None:
    """Adds momentum buffers to the method's state, where they are saved, forked and grown with the weights."""
    carried = method._modules.setdefault(_CARRIED, nn.Module())
    assert carried is not None
    for name, parameter in _trained(method).items():
        if not hasattr(carried, name):
            carried.register_buffer(name, torch.zeros_like(parameter))


def use_carried_momentum(optimizer: Optimizer, method: nn.Module) -> None:
    """Hands the optimiser those buffers, which it changes in place."""
    for name, parameter in _trained(method).items():
        optimizer.state[parameter]["momentum_buffer"] = method.get_buffer(f"{_CARRIED}.{name}")


def _trained(method: nn.Module) -> dict[str, nn.Parameter]:
    return {name.replace(".", "-"): one for name, one in method.named_parameters() if one.requires_grad}


def set_learning_rate(
    optimizer: Optimizer, options: TrainOptions, share_done: float, share_of_step: float = 0, epoch: int = 0
) -> None:
    """Sets the rates for a step that comes after so much of its task, in that `epoch`, counted from 0."""
    factor = (1 + math.cos(math.pi * share_done)) / 2 if options.schedule == "cosine" else 1
    factor *= options.milestone_factor ** sum(epoch >= milestone for milestone in options.milestones)
    if options.warmup:
        factor *= min(1, (share_done + share_of_step) / options.warmup)
    for group in optimizer.param_groups:
        own = options.backbone_learning_rate if group.get("is_backbone") else None
        group["lr"] = (own or options.learning_rate) * factor


def apply_gradients(optimizer: Optimizer) -> None:
    """`step` and `zero_grad`, without torch's wrappers for its profiler, which cost more than a small step does."""
    with torch.no_grad():
        unwrap(type(optimizer).step)(optimizer)
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            parameter.grad = None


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
