"""Every adapter learns, however its layer's weights are used."""

import pytest
import timm
import torch
from torchvision.models import SwinTransformer, VisionTransformer

import retentia
from retentia.worker.engine.networks.backbone import Backbone
from retentia.worker.engine.networks.encoder import Encoder, Teacher
from retentia.worker.engine.networks.tuning import standalone, tune

EVA = {"img_size": 32, "patch_size": 8, "embed_dim": 16, "depth": 1, "num_heads": 2}
NETWORKS = {
    "vit": (lambda: VisionTransformer(32, 8, 1, 2, 16, 16, representation_size=8), "in_proj_weight"),
    "swin": (lambda: SwinTransformer([4, 4], 8, [1, 1], [1, 2], [4, 4]), "attn.qkv"),
    "eva": (lambda: timm.create_model("eva02_tiny_patch14_224", num_classes=0, **EVA), "attn.qkv"),
    "bit": (lambda: timm.models.ResNetV2([1], channels=[128], stem_chs=32, num_classes=0), "conv2"),
    "nfnet": (lambda: timm.create_model("test_nfnet", num_classes=0), "conv1"),
}


def adapted(name, format=2):
    torch.manual_seed(0)
    backbone = Backbone([NETWORKS[name][0]()], [1])
    with torch.no_grad():
        for weights in backbone.parameters():  # Some start at zero, and would let no gradient through.
            weights += 0.1 * torch.randn_like(weights)
    tune(backbone, retentia.resolve("adapt").model_copy(update={"format": format}), (3, 32, 32))
    backbone.note_base(name, "00", None)
    return backbone.to(memory_format=torch.channels_last)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_adapter_learns_and_can_be_merged(name):
    backbone, x = adapted(name), torch.rand(4, 3, 32, 32)
    adapters = {key: weights for key, weights in backbone.named_parameters() if weights.requires_grad}
    before, optimizer = {key: one.clone() for key, one in adapters.items()}, torch.optim.Adam(adapters.values(), 0.01)
    teacher, untouched = Teacher(Encoder(backbone, torch.nn.Identity())), backbone.eval()(x)
    for _ in range(2):
        backbone.train()(x).square().mean().backward()
        optimizer.step()
    assert [key for key, one in adapters.items() if "lora_" not in key or torch.equal(one, before[key])] == []
    assert any(NETWORKS[name][1] in key for key in adapters)
    merged = standalone(backbone).eval()
    assert not any("lora_" in key for key in merged.state_dict())
    torch.testing.assert_close(merged(x), backbone.eval()(x), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(teacher.encoder.backbone(x), untouched, atol=1e-4, rtol=1e-4)


def test_a_stored_run_keeps_the_adapters_that_it_has():
    keys = adapted("swin", format=1).state_dict().keys()
    assert any(key.endswith("attn.qkv.lora_A.default.weight") for key in keys) and "lora_up" not in str(keys)
