"""Puts the engine through the simulated device, and prints what came of each case: python -m support.on_device DIR"""

import json
import sys
import traceback
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

import retentia
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Losses
from retentia.worker.engine.analysis import analyse
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.learning import learner as learning
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.running.trainer import train
from support import models
from support.data import write_npz, write_table
from support.engine import METHODS, tiny_spec
from support.pretrained import define_tiny_vit
from support.simulated_device import DEVICE, plugged_in, traffic

root, steps, plain_step, plain_prepared = Path(sys.argv[1]), [], Learner.step, Learner.prepared
images = write_npz(root / "images.npz", classes=4, train=12, test=3)
ON_DEVICE = {"train__device": "auto", "data__tasks": 2, "train__epochs": 1, "evaluation__previews": 0}


def counted_step(learner, *arguments, **named):
    losses = plain_step(learner, *arguments, **named)
    steps.append(dict(traffic))
    return losses


def counted_from_here(learner, *arguments):
    """A step's traffic includes that of its views, which are made when it is asked for."""
    traffic.clear()
    for prepared in plain_prepared(learner, *arguments):
        yield prepared
        traffic.clear()


def run(name, source=images, **values):
    steps.clear()
    result = train(tiny_spec(source, **ON_DEVICE | values), root / name)
    most = {kind: max(step.get(kind, 0) for step in steps) for kind in ("copies", "waits")}
    return most | {"device": result.provenance.device}


def follows_the_cpu():
    def losses(device):
        spec = tiny_spec(images, "cassle", **ON_DEVICE | {"train__device": device, "data__size": 36})
        train(spec, root / f"follows-{device}", (events := []).append)
        return [event.terms["objective"] for event in events if isinstance(event, Losses)]

    return np.allclose(losses("auto"), losses("cpu"), rtol=1e-3)


def dropout_repeats_and_resumes():
    class Dropping(retentia.Method, name="dropping"):
        def losses(self, step):
            return super().losses(step) | {"norm": torch.dropout(step.outputs["new"][0].z, 0.5, True).square().mean()}

    spec = tiny_spec(images, "dropping", **ON_DEVICE)
    steps.clear()
    try:
        train(spec, root / "resumed", should_stop=lambda: len(steps) == 3)
    except Stopped:
        first, second = (train(spec, root / name).health for name in ("resumed", "unbroken"))
        return first == second


def the_callers_generator_is_left_alone():
    before = torch.get_device_module(DEVICE).get_rng_state()
    run("generator", method="finetune", data__tasks=1)
    return torch.equal(torch.get_device_module(DEVICE).get_rng_state(), before)


def mixing_is_refused():
    try:
        torch.ones(2, device=DEVICE) + torch.ones(2)
    except RuntimeError as error:
        return "mixes" in str(error)


def analysis(kind):
    small = {"transfer": {"sources": [str(images)]}, "landscape": {"points": 3}, "map": {"samples": 10}}.get(kind, {})
    analyse(ANALYSIS_OPTIONS.validate_python({"kind": kind} | small), root / "edsr", root / kind, 2, DataPaths(), len)
    return (root / kind / "result.json").exists()


def model_update():
    model = models.moving(root / "model", train__device="auto", train__epochs=1)
    for month in range(2):
        steps.clear()
        model.promote((report := model.update(models.parts(models.CLASSES[:3], 10, month))).version)
    most = {kind: max(step.get(kind, 0) for step in steps) for kind in ("copies", "waits")}
    return most | {"carried": report.carried, "erased": model.erase(batches=["batch-1"]).erased}


table = {"model__backbone": "mlp", "data__task_column": "region"}
CASES = {
    **{name: partial(run, name, method=name) for name in METHODS},
    "l2p": lambda: run("l2p", method="l2p", model__backbone=define_tiny_vit()),
    **{
        f"{objective} {selector}": partial(run, selector, objective=objective, method__selector=selector)
        for objective, selector in zip(cycle(BUILT_IN.of("objective")), BUILT_IN.of("selector"))
    },
    "table": lambda: run("table", write_table(root / "t.csv"), **table),
    **{f"analysis {name}": partial(analysis, name) for name in BUILT_IN.of("analysis")},
    **{one.__name__: one for one in (follows_the_cpu, dropout_repeats_and_resumes, mixing_is_refused, model_update)},
    "generator": the_callers_generator_is_left_alone,
}

if __name__ == "__main__":
    Learner.step, Learner.prepared, learning._STEPS_AHEAD, outcomes = counted_step, counted_from_here, 1, {}
    with plugged_in():
        for name, case in CASES.items():
            try:
                outcomes[name] = case()
            except Exception:
                outcomes[name] = traceback.format_exc()
    print(json.dumps(outcomes))
