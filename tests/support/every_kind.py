"""A plug-in with a part of each kind."""

import copy
import math
from typing import Literal

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cosine_similarity

import retentia


class Rehearse(retentia.Method, name="rehearse", colour="#123456"):
    """Trains on stored samples too."""

    class Options(retentia.ReplayOptions):
        weight: float = retentia.Field(1, ge=0, le=10)
        """Of the stored samples' loss."""

    def __init__(self, spec, samples):
        super().__init__(spec, samples)
        self.register_buffer("sizes", torch.zeros(0))

    def inputs(self, step):
        slots = self.memory.draw(self.options.replay_batch, step.rng)
        old = {"old": self.view(self.memory.indices[slots], step.rng)} if len(slots) else {}
        return super().inputs(step) | old

    def losses(self, step):
        weights = {"new": 1, "old": self.options.weight}
        return {
            name: weights[name] * self.objective_loss(step.inputs[name], step.outputs[name]) for name in step.inputs
        }

    def end_task(self, stage, rng):
        train = self.samples.tasks[stage.index].train
        share = self.trim_tasks()
        self.memory.append(rng.permutation(train)[:share])
        self.sizes = torch.cat([self.sizes, self.sizes.new_tensor([len(train)])])


class BYOL(retentia.Objective, name="test-byol"):
    """Predicts a moving average's embedding of the other view."""

    class Options(retentia.Options):
        momentum: float = retentia.Field(0.9, ge=0, le=1)

    def __init__(self, options, model, classes):
        super().__init__(options, model, classes)
        self.predictor = retentia.Head(self.width, self.width, self.width)

    def begin_task(self, encoder):
        self.average = copy.deepcopy(encoder).requires_grad_(False)

    def batch_loss(self, batch, outputs):
        targets = [self.average(view).z for view in reversed(batch.views)]
        return sum(
            2 - 2 * cosine_similarity(self.predictor(o.z), t).mean() for o, t in zip(outputs, targets, strict=True)
        )

    @torch.no_grad()
    def after_step(self, encoder):
        for old, new in zip(self.average.parameters(), encoder.parameters(), strict=True):
            old.lerp_(new, 1 - self.options.momentum)


class Ends(retentia.Selector, name="ends"):
    """The task's first samples, or its last."""

    class Options(retentia.Options):
        end: Literal["first", "last"] = "first"

    def __call__(self, candidates, count, rng):
        rows = torch.arange(len(candidates.features))
        return rows[:count] if self.options.end == "first" else rows[-count:]


class Flat(retentia.Backbone, name="flat"):
    """One linear layer."""

    class Options(retentia.Options):
        features: Literal[6, 12] = 6

    @classmethod
    def build(cls, options, model, data):
        return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(data.input_shape), options.features))


class Stripes(retentia.Source, name="stripes"):
    """A bright row for each class."""

    class Options(retentia.Options):
        each: int = retentia.Field(10, ge=5, le=100)

    def read(self, data, places, report):
        y = np.repeat(np.arange(6), self.options.each)
        x = np.random.default_rng(0).random((len(y), 8, 8)) * 0.8
        x[np.arange(len(y)), y] = 1
        return {"x": x, "y": y, "classes": list("abcdef"), "ids": [f"stripe {n}" for n in range(len(y))]}


class Nearest(retentia.Score, name="nearest", title="Nearest sample"):
    """the nearest training sample's class"""

    class Options(retentia.Options):
        out_of: float = 100

    def scores(self, embedded, tasks):
        for task in tasks:
            train, test = embedded.train(task), embedded.test(task)
            found = train.labels[(test.features @ train.features.T).argmax(1)]
            yield self.options.out_of * (found == test.labels).double().mean()


class Norms(retentia.Analysis, name="weight-norms", title="Weight norms"):
    """The length of the backbone's weights."""

    class Options(retentia.Options):
        scale: float = retentia.Field(1, gt=0)
        """Multiplies each."""

    def run(self, history, out):
        weights = history.method.encoder.backbone.parameters
        norms = [self.options.scale * sum(float(w.norm()) for w in weights()) for _ in history.visit()]
        (out / "norms.txt").write_text(str(norms))
        return {"series": {"<b>Norm</b>": norms}, "table": [{"first": norms[0]}], "scale": self.options.scale}
