"""ER, EWC and Osiris, each against its definition."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from retentia.worker.engine.methods.vectors import flatten
from support.engine import METHODS, check_losses, spy, tiny_spec, trained, trainer_for


def test_er_remembers_the_classes_that_finetune_forgets(images, tmp_path):
    values = {"evaluation__protocol": "classifier", "train__epochs": 15, "model__width": 8, "method__memory": 60}
    values |= {"augment__crop": 1, "augment__jitter": 0, "augment__grey": 0}
    finetune, er = (
        trainer_for(tiny_spec(images, name, "supervised", **values), tmp_path / name).run().accuracy[-1]
        for name in ("finetune", "er")
    )
    assert np.mean(finetune[:2]) < 10 < 40 < np.mean(er[:2])


def test_ewcs_importance_is_the_decayed_sum_of_mean_squared_gradients(images, tmp_path, monkeypatch):
    kind, squares, expected = METHODS["ewc"], [], [0]
    original = kind.objective_loss

    def noting(method, batch, outputs):
        loss = original(method, batch, outputs)
        if not method.training:
            weights = list(method.encoder.backbone.parameters())
            squares.append(flatten(torch.autograd.grad(loss, weights, retain_graph=True)).square())
        return loss

    def check(method, stage, rng):
        expected.append(0.5 * expected[-1] + torch.stack(squares).mean(0))
        assert len(squares) == 2 and expected[-1].max() > 0
        torch.testing.assert_close(method.importance, expected[-1])
        assert torch.equal(method.anchor, flatten(list(method.encoder.backbone.parameters())))

    monkeypatch.setattr(kind, "objective_loss", noting)
    spy(monkeypatch, kind, "end_task", before=lambda *_: squares.clear(), after=check)
    trained(tiny_spec(images, "ewc", method__decay=0.5), tmp_path)
    assert len(expected) == 4


def test_ewc_holds_the_important_weights_in_place(images, tmp_path, monkeypatch):
    drifts = []

    def note(method, stage, rng):
        drifts.append(method.importance @ (flatten(list(method.encoder.backbone.parameters())) - method.anchor) ** 2)

    spy(monkeypatch, METHODS["ewc"], "end_task", before=note)
    for strength in (0, 1e4):
        spec = tiny_spec(images, "ewc", method__strength=strength, data__tasks=2, train__epochs=10)
        trained(spec, tmp_path / str(strength))
    assert drifts[3] < drifts[1] / 10


@pytest.mark.parametrize("variant", ["replay", "distil"])
def test_osiris_keeps_the_past_and_parts_the_tasks_in_its_second_space(variant, images, tmp_path, monkeypatch):
    def apart(own, others):
        own, others = [normalize(z) for z in own], normalize(torch.cat(others))
        terms = [
            torch.logsumexp(torch.cat([(z @ partner)[None], others @ z]) / 0.2, 0) - z @ partner / 0.2
            for view in (0, 1)
            for z, partner in zip(own[view], own[1 - view], strict=True)
        ]
        return torch.stack(terms).mean()

    def expected(method, step):
        second, contrast, outputs = copy.deepcopy(method.second), method.objective.contrast, step.outputs["new"]
        assert 16 < len(outputs[0].z) <= 16 + 12
        new, old = zip(*(second(output.features).tensor_split([16]) for output in outputs), strict=True)
        if variant == "replay":
            past = contrast(*old)
        else:
            then = [second(method.teacher.encoder.backbone(view)) for view in step.batch.views]
            past = (contrast(new[0], then[0]) + contrast(new[1], then[1])) / 2
        return {
            "objective": contrast(*(output.z[:16] for output in outputs)),
            "cross": (apart(new, old) + apart(old, new)) / 4,
            "past": past / 2,
        }

    check_losses(tiny_spec(images, "osiris", method__variant=variant), tmp_path, monkeypatch, expected)
