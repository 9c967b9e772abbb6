"""Which of a backbone's weights are trained."""

import copy
from collections import Counter
from collections.abc import Iterator

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from retentia.shared.errors import InputError
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import Backbone

_LISTS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


def tune(backbone: Backbone, options: ModelOptions) -> None:
    layers = list(backbone.modules())
    frozen = layers if options.tuning == "frozen" else []
    if options.tuning == "last":
        frozen = layers[: layers.index(_blocks(backbone)[-options.blocks :][0])]
    for layer in layers if options.tuning == "lora" else frozen:
        for weights in layer.parameters(recurse=False):
            weights.requires_grad = False
    for layer in layers if options.frozen_statistics else frozen:
        if isinstance(layer, _BatchNorm):
            layer.keeps_statistics = True  # type: ignore[assignment]
    if options.tuning == "lora":
        _add_adapters(backbone, options.rank)


def standalone(backbone: Backbone) -> Backbone:
    """A copy that needs neither its base nor peft: its adapters are merged into its layers."""
    plain = copy.deepcopy(backbone)
    for name, layer in list(plain.named_modules()):
        if hasattr(layer, "lora_A"):
            layer.merge()
            plain.set_submodule(name, layer.get_base_layer())
    plain.forget_base()
    return plain


def _blocks(backbone: Backbone) -> list[nn.Module]:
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


def _add_adapters(backbone: Backbone, rank: int) -> None:
    from peft import LoraConfig, inject_adapter_in_model  # Seconds to import.

    targets = [name for name, layer in backbone.named_modules() if _takes_adapter(layer)]
    if not targets:
        raise InputError("model.tuning", "this backbone has no linear or convolutional layer for lora. Use another.")
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=targets), backbone)


def _takes_adapter(layer: nn.Module) -> bool:
    """Not the layer on the pixels, one that pads in a way of its own, or one whose owner only reads its weights."""
    if isinstance(layer, nn.Conv2d):
        return layer.groups == 1 and layer.in_channels > 3 and "Same" not in type(layer).__name__
    return type(layer) is nn.Linear
