"""Backbones and heads."""

import torch
from torch import nn

from retentia.shared.data.description import DataDescription
from retentia.shared.errors import InputError
from retentia.shared.spec import Spec
from retentia.worker.engine.networks.backbone import Backbone, pool
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.plugins.parts import import_parts, part_class

import_parts(__name__, first=["convolutional", "tabular"])


def new_backbone(spec: Spec, data: DataDescription) -> Backbone:
    """The spec's backbone, with fresh weights."""
    kind = part_class("backbone", spec.model.backbone)
    network = kind.build(kind.read_options(spec.backbone), spec.model, data)
    return network if isinstance(network, Backbone) else Backbone([network], [_width_of(network, data)])


@torch.no_grad()
def _width_of(network: nn.Module, data: DataDescription) -> int:
    example = torch.zeros(2, *data.input_shape)
    try:
        with evaluating(network):
            features = network(example)
    except (RuntimeError, AssertionError, ValueError) as error:
        raise InputError("model.backbone", f"it fails on a batch of {list(example.shape)}: {error!s:.300}") from error
    if not isinstance(features, torch.Tensor) or features.ndim not in (2, 4):
        gives = list(features.shape) if isinstance(features, torch.Tensor) else type(features).__name__
        raise InputError("model.backbone", f"it must give a tensor of N × features, and it gives {gives}.")
    return pool(features).shape[1]
