"""What a method is. Its defaults are Finetune."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from retentia.shared.data.dataset import Indices
from retentia.shared.result import MemoryQuality
from retentia.shared.spec import Spec
from retentia.shared.spec.methods import MemoryEdit, MemoryOptions
from retentia.worker.engine.memory import Memory
from retentia.worker.engine.methods.vectors import flatten
from retentia.worker.engine.networks import build_backbone
from retentia.worker.engine.networks.encoder import Encoder, Output, Pass, evaluating, plain_pass
from retentia.worker.engine.objectives import OBJECTIVES
from retentia.worker.engine.samples import Input, Samples
from retentia.worker.engine.schedule import Draw, Lesson, Stage

Losses = dict[str, Tensor]


@dataclass
class Step:
    """One optimiser step, as it passes through a method's hooks."""

    draw: Draw
    batch: Input
    rng: Generator
    """The method's own stream."""
    inputs: dict[str, Input] = field(default_factory=dict)
    outputs: dict[str, list[Output]] = field(default_factory=dict)
    """For each of `inputs`, the encoder's output for each view."""
    slots: Indices | None = None
    """The memory's slots that this step replays."""


class Method(nn.Module):
    """Only the trainer calls `backward` and `step`. All state that outlives a step belongs in `state_dict`."""

    options: Any

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__()
        self.spec, self.options, self.samples = spec, spec.method, samples
        # These come first, so that one seed gives every method the same initial encoder.
        backbone = build_backbone(spec.model, samples)
        self.objective = OBJECTIVES[spec.objective.name](spec.objective, spec.model, len(samples.data.classes))
        self.encoder = Encoder(backbone, self.objective.projector(backbone.width))
        self.run: Pass = plain_pass
        budget = spec.method.memory if isinstance(spec.method, MemoryOptions) else 0
        self.memory = Memory(min(budget, len(samples.train)))

    def lessons(self, tasks: int) -> list[Lesson]:
        """What to train on for each row of the accuracy matrix."""
        return [Lesson([task], learned=task + 1) for task in range(tasks)]

    def begin_task(self, stage: Stage) -> None:
        """Adds the modules that this stage needs. A resumed run repeats these calls, then loads its state."""

    def inputs(self, step: Step) -> dict[str, Input]:
        """The batches to encode, by name."""
        return {"new": step.batch}

    def losses(self, step: Step) -> Losses:
        """The terms to add up. Each name becomes a series in the loss chart."""
        return {"objective": self.objective_loss(step.inputs["new"], step.outputs["new"])}

    def adjust_gradients(self, step: Step) -> None:
        """Called between `backward` and the optimiser's step."""

    def after_step(self, step: Step) -> None:
        """Called once the weights have moved."""

    def end_task(self, stage: Stage, rng: Generator) -> MemoryQuality | None:
        """Closes the stage. A method that selects its memory here says how good the selection is."""
        return None

    def curate(self, edit: MemoryEdit) -> None:
        """Applies the user's edit, between two tasks. For methods with `SelectionOptions`."""

    def slot_buffers(self) -> list[Tensor]:
        """What is known of each slot of the memory, to be moved along with it."""
        return []

    def features(self, x: Tensor, task: int) -> Tensor:
        """What is scored, for samples of the given task."""
        return self.encoder.backbone(x)

    def noise_radii(self) -> Tensor | None:
        """By slot, to show beside the thumbnails."""
        return None

    # The rest are tools for the hooks above.

    def keep_slots(self, slots: Indices) -> None:
        """Only these, in this order."""
        self.memory.indices = self.memory.indices[slots]
        for buffer in self.slot_buffers():
            buffer[: len(slots)] = buffer[slots]

    def trim_tasks(self) -> int:
        """Cuts each task down to its share of the memory, which appended tasks shrink, and returns that share."""
        share, tasks = self.options.memory // len(self.samples.tasks), self.samples.tasks
        kept = [np.flatnonzero(np.isin(self.memory.indices, task.train))[:share] for task in tasks]
        self.keep_slots(np.concatenate(kept))
        return share

    def view(self, indices: Indices, rng: Generator) -> Input:
        """Samples as the objective needs them. Labels go to no objective but the supervised one."""
        return self.samples.augmented(indices, self.objective.views, self.objective.uses_labels, rng)

    def replay_view(self, indices: Indices, rng: Generator) -> Input:
        return Input([self.samples.views.replay(self.samples.take(indices), rng)])

    def encode(self, batch: Input) -> list[Output]:
        """A pass per view, so that each has its own BatchNorm statistics."""
        return [self.run(self.encoder, view) for view in batch.views]

    def objective_loss(self, batch: Input, outputs: list[Output]) -> Tensor:
        return self.objective.loss([output.z for output in outputs], batch.targets)

    def trainable(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def objective_gradient(self, batch: Input) -> Tensor:
        """As one vector over `trainable()`, leaving `.grad` alone."""
        loss = self.objective_loss(batch, [self.encoder(view) for view in batch.views])
        return flatten(torch.autograd.grad(loss, self.trainable(), materialize_grads=True))

    @torch.no_grad()
    def embed(self, indices: Indices) -> Tensor:
        """The projector's output for unaugmented samples, as unit vectors."""
        with evaluating(self):
            z = self.samples.map(lambda chunk: self.encoder(self.samples.views.clean(chunk)).z, indices)
        return nn.functional.normalize(z)
