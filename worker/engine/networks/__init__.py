"""Backbones and heads."""

from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import Backbone
from retentia.worker.engine.networks.convolutional import resnet18, small_cnn
from retentia.worker.engine.networks.pretrained import pretrained
from retentia.worker.engine.networks.tabular import TableBackbone
from retentia.worker.engine.samples import Samples


def build_backbone(options: ModelOptions, samples: Samples) -> Backbone:
    if samples.encoding:
        return TableBackbone(samples.encoding.slot_table, options.width, options.depth)
    match options.backbone:
        case "small-cnn":
            return small_cnn(options.width, image_size=samples.data.x.shape[1])
        case "resnet18":
            return resnet18()
        case name:
            return pretrained(name)
