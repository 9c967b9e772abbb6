"""A plug-in that gives its own answers."""

import torch
from torch.nn.functional import normalize

import retentia


class ClassMeans(retentia.Method, name="class-means", title="ER + class means"):
    """Trains as ER does, and answers by the nearest class mean of its memory."""

    needs_objective = "supervised"
    Options = retentia.ReplayOptions

    def __init__(self, spec, samples):
        super().__init__(spec, samples)
        self.register_buffer("means", torch.zeros(self.objective.width, self.encoder.backbone.width))

    def inputs(self, step):
        return {"new": self.with_stored(step, self.options.replay_batch)}

    def after_step(self, step):
        self.memory.offer(step.draw, step.rng)

    def end_task(self, stage, rng):
        stored = self.memory.indices
        self.means = normalize(self.samples.targets(stored).T @ self.unit_features(stored))

    def answers(self, x, features, task):
        return features @ self.means.T
