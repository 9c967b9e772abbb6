"""Speed may not change the science: the tuned step against the same step written plainly."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from retentia.shared.results.result import Result
from retentia.worker.engine.methods.vectors import flatten, flatten_gradients
from retentia.worker.engine.networks import convolutional
from support.engine import spy, tiny_spec, trainer_for

ON_CUDA = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.mark.parametrize(
    ("values", "tolerance"),
    [
        ({}, 1e-3),
        ({"model__backbone": "resnet18", "data__per_class": 4, "data__test_per_class": 1}, 1e-2),
        ({"train__precision": "bfloat16"}, 0.3),
        pytest.param({"train__device": "cuda", "train__compile": "on"}, 5e-2, marks=ON_CUDA),
        pytest.param(
            {"train__device": "cuda", "train__compile": "on", "train__precision": "bfloat16"}, 0.3, marks=ON_CUDA
        ),
    ],
)
def test_the_tuned_edsr_step_has_the_plain_ones_loss_and_gradients(values, tolerance, images, tmp_path, monkeypatch):
    trainer = trainer_for(tiny_spec(images, method__replay_loss="distil", model__width=16, **values), tmp_path)
    method, seen = trainer.method, {}
    method.end_task(trainer.stages[0], np.random.default_rng(0))
    teacher = copy.deepcopy(method.encoder).eval()
    trainer.begin(trainer.stages[1])
    student, to_past = (
        copy.deepcopy(part).to(memory_format=torch.contiguous_format) for part in (method.encoder, method.to_past)
    )

    def note(method, step):
        seen.update(step=step, gradient=flatten_gradients(list(method.encoder.parameters())))

    spy(monkeypatch, type(method), "adjust_gradients", before=note)
    still = torch.optim.SGD(method.trainable(), lr=0)
    for _ in range(4 if trainer.device.type == "cuda" else 1):  # CUDA graphs warm up and record before they replay.
        losses = trainer.step(*next(trainer.prepared(trainer.stages[1], 0)), still)
    assert getattr(method.forward_pass, "failure", None) is None

    monkeypatch.setattr(convolutional._Convolution, "forward", nn.Conv2d.forward)
    views = [*seen["step"].inputs["new"].views, *seen["step"].inputs["replay"].views]
    z = [student(view).z for view in views]  # A pass for each, so each has its own BatchNorm statistics.
    aligned = [method.objective.align(to_past(own), teacher(view).z) for own, view in zip(z, views, strict=True)]
    plain = method.objective.loss(z[:2], None) + sum(aligned) / 2
    gradient = flatten(torch.autograd.grad(plain, list(student.parameters())))
    assert float(sum(losses.values())) == pytest.approx(plain.item(), rel=tolerance / 10)
    assert (seen["gradient"] - gradient).norm() < tolerance * gradient.norm()


@pytest.mark.faults
def test_a_missing_compiler_costs_only_speed(images, tmp_path):
    values = {"method": "finetune", "data__tasks": 1, "train__epochs": 1}
    script = (
        "import sys; from retentia.shared.spec import Spec; from retentia.worker.engine.running.trainer import train; "
    )
    script += "print(train(Spec.model_validate_json(sys.argv[1]), sys.argv[2]).model_dump_json())"
    command = [
        sys.executable,
        "-c",
        script,
        tiny_spec(images, train__compile="on", **values).model_dump_json(),
        tmp_path / "on",
    ]
    broken = os.environ | {"CXX": str(tmp_path / "missing"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    compiled = subprocess.run(command, env=broken, capture_output=True, text=True, check=True)
    result = Result.model_validate_json(compiled.stdout)
    assert result.provenance.compiled is False and "No working C++ compiler" in result.warnings[0]
    assert result.health == trainer_for(tiny_spec(images, **values), tmp_path / "off").run().health


@pytest.mark.parametrize(("method", "most"), [("edsr", 6), ("der", 3)])
def test_a_whole_run_compiles_a_few_graphs_however_its_memory_grows(method, most, images, tmp_path, monkeypatch):
    """An encoder has one for full batches, and two for all others, since a CPU convolves under 16 in another way."""
    graphs, compile = [], torch.compile

    def counting(graph, examples):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda run, mode=None, **more: compile(run, backend=counting, **more))
    values = {"data__tasks": 6, "train__batch_size": 8, "method__replay_batch": 64, "method__memory": 54}
    result = trainer_for(tiny_spec(images, method, train__compile="on", **values), tmp_path).run()
    assert result.provenance.compiled and 2 <= len(graphs) <= most
