"""Backbones that start from published weights."""

from typing import Any

from torch import nn

from retentia.shared.data.description import DataDescription
from retentia.shared.errors import InputError, suggest
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import IMAGENET_MEAN, IMAGENET_STD, Backbone, Standardise


class _FromLibrary(Backbone):
    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> Backbone:
        return pretrained(model.backbone)


class Timm(_FromLibrary, name="timm", title="timm"):
    """Any of timm's networks, with its published weights."""

    examples = ("timm/resnet18.a1_in1k",)


class Torchvision(_FromLibrary, name="torchvision", title="torchvision"):
    """Any of torchvision's classifiers, with its published weights."""

    examples = ("torchvision/resnet50",)


def pretrained(reference: str) -> Backbone:
    library, _, name = reference.partition("/")
    try:
        return _from_timm(name) if library == "timm" else _from_torchvision(name)
    except (OSError, RuntimeError) as error:
        raise InputError(
            "model.backbone",
            f"could not load {reference}: {str(error).splitlines()[0]:.200} Check the name and the connection.",
        ) from None


def _from_timm(name: str) -> Backbone:
    import timm  # Seconds to import, and most runs do without.

    if not timm.is_model(name):
        raise InputError("model.backbone", f"timm has no model {name}.{suggest(name, timm.list_models())}")
    try:
        network: Any = timm.create_model(name, pretrained=True, num_classes=0, dynamic_img_size=True)
    except TypeError:  # Only transformers are tied to one image size, and only they take that argument.
        network = timm.create_model(name, pretrained=True, num_classes=0)
    statistics = network.pretrained_cfg
    standardise = Standardise(statistics.get("mean", IMAGENET_MEAN), statistics.get("std", IMAGENET_STD))
    return Backbone([nn.Sequential(standardise, network)], [network.head_hidden_size])


def _from_torchvision(name: str) -> Backbone:
    from torchvision import models

    known = models.list_models(models)
    if name not in known:
        raise InputError("model.backbone", f"torchvision has no classifier {name}.{suggest(name, known)}")
    network = models.get_model(name, weights="DEFAULT")
    heads = [(path, layer) for path, layer in network.named_modules() if isinstance(layer, nn.Linear)]
    if not heads or getattr(network, "aux_logits", False):
        raise InputError("model.backbone", f"torchvision's {name} does not end in one linear layer. Use timm's.")
    path, classifier = heads[-1]
    network.set_submodule(path, nn.Identity())
    return Backbone([nn.Sequential(Standardise(), network)], [classifier.in_features])
