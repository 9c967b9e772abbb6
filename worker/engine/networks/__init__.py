"""Backbones and heads."""

from retentia.shared.data.description import DataDescription
from retentia.shared.spec import Spec
from retentia.worker.engine.networks.backbone import Backbone, as_backbone
from retentia.worker.engine.networks.tuning import tune
from retentia.worker.engine.plugins.parts import import_parts, part_class

import_parts(__name__, first=["convolutional", "tabular"])


def new_backbone(spec: Spec, data: DataDescription) -> Backbone:
    """The spec's backbone, with fresh or pretrained weights, of which those that it tunes take gradients."""
    kind = part_class("backbone", spec.model.backbone)
    backbone = as_backbone(kind.build(kind.read_options(spec.backbone), spec.model, data), data)
    loaded = backbone.hash_of_weights() if kind.is_pretrained else None
    tune(backbone, spec, data.input_shape)
    if loaded:
        backbone.note_base(spec.model.backbone, loaded, data.base.revision if data.base else None)
    return backbone
