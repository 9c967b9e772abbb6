"""LARS, and the options that make the paper presets train as their authors' code does."""

import math

import numpy as np
import pytest
import torch

from retentia.shared.spec import resolve
from retentia.shared.spec.presets import AS_THE_AUTHORS_CODE, PRESETS
from retentia.shared.spec.training import TrainOptions
from retentia.worker.engine.learning.optimizers import build_optimizer
from retentia.worker.engine.methods.vectors import flatten, flatten_gradients
from support.engine import METHODS, spy, tiny_spec, trained, trainer_for


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_lars_moves_a_layer_by_a_share_of_its_length_and_a_bias_by_its_gradient(scale):
    layer = torch.nn.Linear(4, 3)
    layer.weight.grad, layer.bias.grad = scale * torch.ones(3, 4), scale * torch.ones(3)
    weight, bias = (one.detach().clone() for one in layer.parameters())
    build_optimizer(list(layer.parameters()), TrainOptions(optimizer="lars", learning_rate=0.5, weight_decay=0)).step()
    assert ((layer.weight - weight).norm() / weight.norm()).item() == pytest.approx(0.5 * 0.02, rel=1e-3)
    torch.testing.assert_close(layer.bias, bias - 0.5 * scale)


@pytest.mark.parametrize("kept", [False, True])
def test_momentum_reaches_the_next_task_only_if_it_is_kept(kept, images, tmp_path, monkeypatch):
    seen = {"velocity": 0}

    def begin(method, stage):
        seen["velocity"] *= kept

    def before(method, step):
        velocity = 0.9 * seen["velocity"] + flatten_gradients(method.trainable())
        seen.update(velocity=velocity, expected=flatten(method.trainable()) - 0.01 * velocity)

    def after(method, step):
        torch.testing.assert_close(flatten(method.trainable()), seen["expected"])

    for hook, watcher in {"begin_task": begin, "adjust_gradients": before, "after_step": after}.items():
        spy(monkeypatch, METHODS["finetune"], hook, watcher)
    values = {"train__optimizer": "sgd", "train__weight_decay": 0, "train__keep_momentum": kept}
    trained(tiny_spec(images, "finetune", **values), tmp_path)
    assert seen["velocity"].any()


def test_a_resnet_can_start_kaiming_normal_and_take_out_its_datas_own_colours(images, tmp_path):
    values = {"model__backbone": "resnet18", "model__init": "kaiming", "model__standardise": "data"}
    backbone = trainer_for(tiny_spec(images, "finetune", **values), tmp_path).method.encoder.backbone
    for layer in (one for one in backbone.modules() if isinstance(one, torch.nn.Conv2d)):
        fan_out = layer.out_channels * math.prod(layer.kernel_size)
        assert layer.weight.std().item() == pytest.approx(math.sqrt(2 / fan_out), rel=0.06)
    x = backbone.blocks[0][0](torch.tensor(np.load(images)["x_train"]).permute(0, 3, 1, 2) / 255)
    torch.testing.assert_close(torch.std_mean(x, (0, 2, 3)), (torch.ones(3), torch.zeros(3)), atol=1e-3, rtol=0)


@pytest.mark.parametrize("preset", [name for name in PRESETS if resolve(name).objective.name != "supervised"])
def test_only_the_papers_image_presets_follow_the_authors_code(preset):
    flat = resolve(preset, {} if resolve(preset).model.tuning == "frozen" else {"method.name": "lump"}).flat()
    follows = preset.startswith("paper-") and preset != "paper-tables"
    assert {flat.get(key) == value for key, value in AS_THE_AUTHORS_CODE.items()} == {follows}
