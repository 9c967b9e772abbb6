"""Osiris (Zhang et al., CoLLAs 2024): the past is kept, and told from the present, through a projector of its own."""

import copy
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from retentia.shared.parts.groups import MemoryOptions
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.methods.base import Losses, Method, Step
from retentia.worker.engine.methods.cassle import mean
from retentia.worker.engine.networks.encoder import Output, Teacher
from retentia.worker.engine.objectives.base import info_nce
from retentia.worker.engine.objectives.simclr import SimCLR
from retentia.worker.engine.sampling.samples import Input, Samples
from retentia.worker.engine.sampling.schedule import Stage


class Osiris(Method, name="osiris", colour="#6f4fb3"):
    """Contrasts new samples with stored ones, and keeps the past, through a second projector."""

    needs_objective = "simclr"
    has_teacher = True
    memory_options = (*Method.memory_options, "variant")
    ranges = {"method.past_weight": AROUND_THE_PRESET, "method.variant": ["replay", "distil"]}

    class Options(MemoryOptions):
        variant: Literal["replay", "distil"] = "replay"
        """Keeps the past by SimCLR on the stored samples (Osiris-R), or by distilling on the new ones (Osiris-D)."""
        replay_ratio: float = Field(0.75, gt=0, le=10)
        """How many stored samples join a batch for each new one."""
        past_weight: float = Field(0.5, ge=0, le=1000)
        """The weight of both of its terms."""

    options: Options
    objective: SimCLR

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        self.second: nn.Module | None = None
        self.teacher: Teacher | None = None

    def begin_task(self, stage: Stage) -> None:
        if stage.index and self.second is None:
            self.second = copy.deepcopy(self.encoder.projector)
        if stage.index and self.options.variant == "distil":
            self.teacher = Teacher(self.encoder, self.forward_pass)

    def inputs(self, step: Step) -> dict[str, Input]:
        """One batch, or BatchNorm would take out the very difference between the two groups."""
        count = max(1, round(self.options.replay_ratio * len(step.draw.indices)))
        return {"new": self.with_stored(step, count) if self.second else step.batch}

    def losses(self, step: Step) -> Losses:
        size, outputs = len(step.draw.indices), step.outputs["new"]
        own = [Output(output.features[:size], output.z[:size]) for output in outputs]
        losses = {"objective": self.objective_loss(step.batch, own)}
        if self.second is None or len(outputs[0].z) == size:
            return losses
        projected = [self.second(output.features) for output in outputs]
        new, old = [z[:size] for z in projected], [z[size:] for z in projected]
        if self.teacher:
            then = [self.second(output.features) for output in self.teacher(step.batch.views, self.encoder)]
            past = mean([self.objective.contrast(*pair) for pair in zip(new, then, strict=True)])
        else:
            past = self.objective.contrast(*old)
        cross = mean([self._apart(new, old), self._apart(old, new)])
        return losses | {"cross": self.options.past_weight * cross, "past": self.options.past_weight * past}

    def after_step(self, step: Step) -> None:
        self.memory.offer(step.draw, step.rng)

    def _apart(self, views: list[Tensor], others: list[Tensor]) -> Tensor:
        """Each view must find its partner among the other group's views."""
        return info_nce(torch.cat(views), torch.cat(views[::-1]), torch.cat(others), self.objective.options.temperature)
