"""Backbones that start from weights: published ones, local ones, or an earlier run's."""

from typing import Any

import safetensors.torch
from pydantic import Field
from torch import Tensor, nn

from retentia.shared.data.description import DataDescription
from retentia.shared.parts.options import Options
from retentia.shared.pretrained.base import TRANSFORMERS, Architecture, Base, backbone_error
from retentia.shared.pretrained.libraries import published
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import Backbone, Standardise, as_backbone
from retentia.worker.engine.networks.hugging_face import from_transformers
from retentia.worker.engine.networks.published import from_library
from retentia.worker.engine.networks.sentences import SentenceEncoder
from retentia.worker.engine.plugins.parts import part_class


class _Pretrained(Backbone):
    is_pretrained = True

    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> Backbone:
        base = data.base or Base(name=model.backbone, architecture=published(model.backbone))
        return _from_files(base, data) if base.files else from_library(base.architecture, revision=base.revision)


class HuggingFace(_Pretrained, name="hf", title="Hugging Face"):
    """An image model or a sentence encoder of transformers, from the Hugging Face hub."""

    other_modalities = ("text",)
    examples = ("hf/facebook/dinov2-small", "hf/google/vit-base-patch16-224")
    form = "hf/OWNER/NAME"


class Timm(_Pretrained, name="timm", title="timm"):
    """Any of timm's networks, with its published weights."""

    examples = ("timm/resnet18.a1_in1k",)


class Torchvision(_Pretrained, name="torchvision", title="torchvision"):
    """Any of torchvision's classifiers, with its published weights."""

    examples = ("torchvision/resnet50",)


class EarlierRun(_Pretrained, name="run", title="An earlier run"):
    """The encoder of one of the server's runs, as its last finished task left it."""

    examples = ("run/ID",)
    form = "run/ID"


class LocalOptions(Options):
    architecture: str | None = Field(None, max_length=200)
    """For a file with no config.json beside it: the network that it is for, as timm/NAME or torchvision/NAME."""


class Local(_Pretrained, name="local", title="Local weights"):
    """A safetensors file or its folder, as transformers or timm saves it or a run exports it; or a run's folder."""

    other_modalities = ("text",)
    examples = ("./weights",)
    form = "./PATH"
    reads_paths = True
    Options = LocalOptions


def _from_files(base: Base, data: DataDescription) -> Backbone:
    weights = {name: tensor for file in base.files for name, tensor in safetensors.torch.load_file(file).items()}
    architecture, is_transformers = base.architecture, base.architecture.network == TRANSFORMERS
    try:
        if architecture.text:
            if base.is_export:
                raise backbone_error(f"only an encoder of images can be started from, and {base.name} is none.")
            return Backbone([encoder := SentenceEncoder(architecture, weights)], [encoder.width])
        if base.is_export:
            _fill(backbone := _without_weights(architecture, data), weights, "backbone.")
            return backbone
        if is_transformers:
            network: nn.Module = from_transformers(architecture, weights)
        else:
            _fill(network := from_library(architecture, with_weights=False).get_submodule("blocks.0.1"), weights)
    except (RuntimeError, ValueError, TypeError) as error:
        raise backbone_error(f"the weights of {base.name} do not fit their network: {error!s:.300}") from None
    return _standardised(network, architecture, data)


def _without_weights(architecture: Architecture, data: DataDescription) -> Backbone:
    name, config = architecture.network, architecture.config
    if name == TRANSFORMERS:
        return _standardised(from_transformers(architecture, None), architecture, data)
    if "model" not in config:
        return from_library(architecture.model_copy(update={"network": published(name).network}), with_weights=False)
    kind, then = part_class("backbone", name), data.model_copy(update={"image_size": architecture.size, "base": None})
    if kind.is_pretrained or kind.modality != "images":
        raise backbone_error(f"only an encoder of images can be started from, and {name} is none.")
    return as_backbone(kind.build(kind.read_options(config["backbone"]), ModelOptions(**config["model"]), then), then)


def _standardised(network: nn.Module, architecture: Architecture, data: DataDescription) -> Backbone:
    return as_backbone(nn.Sequential(Standardise(architecture.colours.mean, architecture.colours.std), network), data)


def _fill(network: nn.Module, weights: dict[str, Tensor], prefix: str = "") -> None:
    """The file may hold more, such as a classifier."""
    own = {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}
    if missing := network.load_state_dict(own, strict=False).missing_keys:
        raise ValueError(f"{len(missing)} are missing, such as {missing[0]}.")
