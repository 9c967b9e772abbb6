"""Which of a backbone's weights are trained."""

import copy
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils import parametrize

from retentia.shared.errors import InputError
from retentia.shared.spec import Spec
from retentia.worker.engine.networks.backbone import Backbone
from retentia.worker.engine.networks.encoder import evaluating

_LISTS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


def tune(backbone: Backbone, spec: Spec, input_shape: tuple[int, ...]) -> None:
    """Leaves gradients to those weights that `model.tuning` trains, and adds any adapters."""
    options = spec.model
    called, read = _targets(backbone, input_shape, spec.format) if options.tuning == "lora" else ([], [])
    layers = list(backbone.modules())
    frozen = layers if options.tuning == "frozen" else []
    if options.tuning == "last":
        frozen = layers[: layers.index(blocks_of(backbone)[-options.blocks :][0])]
    for layer in layers if options.tuning == "lora" else frozen:
        for weights in layer.parameters(recurse=False):
            weights.requires_grad = False
    for layer in layers if options.frozen_statistics else frozen:
        if isinstance(layer, _BatchNorm):
            layer.keeps_statistics = True  # type: ignore[assignment]
    if options.tuning == "lora":
        _add_adapters(backbone, called, read, options.rank)


def standalone(backbone: Backbone) -> Backbone:
    """A copy that needs neither its base nor peft: its adapters are merged into its layers."""
    plain = copy.deepcopy(backbone)
    for name, layer in list(plain.named_modules()):
        if hasattr(layer, "lora_A"):
            layer.merge()
            plain.set_submodule(name, layer.get_base_layer())
    for layer in [layer for layer in plain.modules() if parametrize.is_parametrized(layer)]:
        # remove_parametrizations would change the layer's class, which the original shares.
        merged = {
            name: nn.Parameter(getattr(layer, name).detach())
            for name in layer.get_submodule("parametrizations")._modules
        }
        layer.__class__ = parametrize.type_before_parametrizations(layer)
        del layer.parametrizations
        for name, weight in merged.items():
            layer.register_parameter(name, weight)
    plain.forget_base()
    return plain


def blocks_of(backbone: Backbone) -> list[nn.Module]:
    """The outermost modules that repeat in a list: a transformer's layers, or a ResNet's blocks or stages."""
    if len(backbone.blocks) > 1:
        return list(backbone.blocks)
    repeats = Counter(type(module) for module in backbone.modules())

    def search(parent: nn.Module) -> Iterator[nn.Module]:
        for child in parent.children():
            is_composite = any(child.children()) and type(child) not in _LISTS
            yield from (
                [child] if isinstance(parent, _LISTS) and is_composite and repeats[type(child)] > 1 else search(child)
            )

    with_weights = [module for module in backbone.modules() if list(module.parameters(recurse=False))]
    return list(search(backbone)) or with_weights or [backbone]


class _LowRank(nn.Module):
    """An adapter on a weight itself, which so reaches whoever reads that weight. It starts as peft's do."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        self.lora_down = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(rank, weight[0].numel()), a=math.sqrt(5)))
        self.lora_up = nn.Parameter(torch.zeros(len(weight), rank))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.lora_up @ self.lora_down).view(weight.shape)


def _add_adapters(backbone: Backbone, called: list[str], read: list[str], rank: int) -> None:
    if not called + read:
        raise InputError("model.tuning", "this backbone has no linear or convolutional layer for lora. Use another.")
    if called:
        from peft import LoraConfig, inject_adapter_in_model  # Seconds to import.

        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=called), backbone)
    for path, _, name in (weight.rpartition(".") for weight in read):
        layer = backbone.get_submodule(path)
        parametrize.register_parametrization(layer, name, _LowRank(layer.get_parameter(name), rank))


def _targets(backbone: Backbone, input_shape: tuple[int, ...], format: int) -> tuple[list[str], list[str]]:
    """The plain layers that are called, which peft can wrap; and the other weights that the features depend on."""
    layers = {name: layer for name, layer in backbone.named_modules() if _takes_adapter(layer)}
    if format == 1:  # It wrapped these, whether or not they then learned.
        return [name for name, layer in layers.items() if _was_wrapped(layer)], []
    weights = {
        f"{name}.{own}": (name, weight)
        for name, layer in layers.items()
        for own, weight in layer.named_parameters(recurse=False)
        if weight.ndim > 1 and own.endswith("weight") and weight.requires_grad
    }
    calls = set[nn.Module]()
    with ExitStack() as hooks, evaluating(backbone), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        for layer in layers.values():
            hooks.enter_context(layer.register_forward_pre_hook(lambda layer, _: calls.add(layer)))
        probe, sources = backbone(torch.zeros(1, *input_shape)).sum(), [weight for _, weight in weights.values()]
        gradients = torch.autograd.grad(probe, sources, allow_unused=True) if sources else ()
    used = {path: name for (path, (name, _)), one in zip(weights.items(), gradients, strict=True) if one is not None}
    called = [name for name in used.values() if layers[name] in calls and type(layers[name]) in (nn.Linear, nn.Conv2d)]
    return called, [path for path, name in used.items() if name not in called]


def _takes_adapter(layer: nn.Module) -> bool:
    """Whether it is attention, linear, or a convolution that is neither grouped nor the one on the pixels."""
    if isinstance(layer, nn.Conv2d):
        return layer.groups == 1 and layer.in_channels > 3
    return isinstance(layer, nn.Linear | nn.MultiheadAttention)


def _was_wrapped(layer: nn.Module) -> bool:
    return "Same" not in type(layer).__name__ if isinstance(layer, nn.Conv2d) else type(layer) is nn.Linear
