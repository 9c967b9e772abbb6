"""What a method is. Its defaults are Finetune."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor, nn

from retentia.shared.data.dataset import Indices
from retentia.shared.errors import Diverged
from retentia.shared.parts.groups import MemoryEdit, MethodOptions
from retentia.shared.results.result import MemoryQuality
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import Range
from retentia.worker.engine.methods.vectors import flatten
from retentia.worker.engine.networks import new_backbone
from retentia.worker.engine.networks.backbone import fixed_weights, init_xavier
from retentia.worker.engine.networks.encoder import Encoder, Output, Pass, evaluating, plain_pass
from retentia.worker.engine.objectives.base import Objective
from retentia.worker.engine.plugins.parts import Part, part_class
from retentia.worker.engine.sampling.memory import Memory
from retentia.worker.engine.sampling.samples import Input, Samples
from retentia.worker.engine.sampling.schedule import Draw, Stage, StagePlan

Losses = dict[str, Tensor]
_SPARE_COLOURS = ("#e6194b", "#f032e6", "#00c2d1", "#a4d400", "#ff8fb8", "#c49bff", "#e0c800")  # No built-in has these.


@dataclass
class Step:
    """One optimiser step, as it passes through a method's hooks."""

    draw: Draw
    """Which of the task's samples it has, and in which epoch."""
    batch: Input
    """Their views."""
    rng: Generator
    """The method's own random numbers. They depend only on the seed and the step, so a resumed run gets the same."""
    inputs: dict[str, Input] = field(default_factory=dict)
    """What `Method.inputs` returned."""
    outputs: dict[str, list[Output]] = field(default_factory=dict)
    """For each of `inputs`, the encoder's output for each view."""
    slots: Indices | None = None
    """The memory's slots that this step replays, for `inputs` to note and the later hooks to use."""


class Generated(NamedTuple):
    """Samples that a method has made up, from one part of what it has learned."""

    title: str
    share: float
    """How much of the data so far that part stands for."""
    inputs: Tensor
    """As a network takes them."""


class Method(nn.Module, Part):
    """A continual-learning method: a few hooks around the one training loop. With none overridden, it is Finetune.

    For each task the loop calls `begin_task`; at each step `inputs`, `losses`, `adjust_gradients` and `after_step`;
    and then `end_task`. Only the loop calls `backward` and `step`.

    All state that outlives a step belongs in parameters, buffers and submodules, which are saved. Draw random numbers
    from the `rng` that a hook is given, or from torch's own generator. `retentia.testing.check_method` checks both.

        class Shrunk(retentia.Method, name="shrunk"):
            def losses(self, step):
                return super().losses(step) | {"norm": 0.01 * step.outputs["new"][0].features.square().mean()}
    """

    kind = "method"
    declared = (
        *("colour", "needs_two_views", "needs_common_columns", "needs_task_identity", "needs_own_backbone"),
        *("needs_own_past", "needs_all_tasks", "needs_slot_per_task", "has_teacher", "backbone_copies", "ranges"),
        *("needs_objective", "needs_fresh_backbone", "needs_frozen_backbone", "generates", "shares_first_task"),
    )
    never_inherited = ("shares_first_task",)
    Options: ClassVar[type[BaseModel]] = MethodOptions
    colour: ClassVar[str]

    # What it needs, so that an impossible run is refused before it starts.
    needs_objective: ClassVar[str | None] = None
    """The only one that it works with, which then takes the place of the preset's."""
    needs_two_views: ClassVar[bool] = False
    needs_common_columns: ClassVar[bool] = False
    """It mixes samples of different tasks, so it cannot learn tables that differ in their columns."""
    needs_task_identity: ClassVar[bool] = False
    """Its `features` depend on the task, so it has no score that pools tasks."""
    needs_own_backbone: ClassVar[bool] = False
    """It reaches between the backbone's blocks."""
    needs_fresh_backbone: ClassVar[bool] = False
    """It cannot start from pretrained weights."""
    needs_frozen_backbone: ClassVar[bool] = False
    """It trains only beside a pretrained backbone, which `model.tuning` then leaves frozen by default."""
    needs_own_past: ClassVar[bool] = False
    """It cannot take over from another method at a fork."""
    needs_all_tasks: ClassVar[bool] = False
    """It learns them at once, so it can neither be forked nor learn one more."""
    needs_slot_per_task: ClassVar[bool] = False
    """It shares its memory out among the tasks."""

    poor_with: ClassVar[tuple[str, ...]] = ()
    """Objectives with which it runs, but is known to learn badly. Such a run warns."""

    generates: ClassVar[bool] = False
    """It has a `generate`, whose samples the page shows where a memory would be."""

    shares_first_task: ClassVar[bool] = False
    """Whatever its options, it trains and is scored just as Finetune until the first `end_task`, and its own state
    stays as it was built. An experiment then trains that task once. A subclass does not inherit this."""

    memory_options: ClassVar[tuple[str, ...]] = ("memory",)
    """The options that decide what it stores. A fork that changes one builds its state anew, from the past encoders."""
    taken_over: ClassVar[tuple[str, ...]] = ("encoder.", "objective.", "carried_momentum.")
    """The beginnings of the keys in its `state_dict` that such a fork still takes from its parent, of any method."""

    ranges: ClassVar[dict[str, Range | list[Any]]] = {
        "train.learning_rate": Range(low=0.3, high=3, log=True, relative=True)
    }
    """What tuning searches, by dotted key: a `Range`, or a list of choices. A method has its bases' too."""

    # For the estimate of a run's disk.
    has_teacher: ClassVar[bool] = False
    backbone_copies: ClassVar[int] = 0
    """How many times the backbone's size it keeps in buffers that change with each task."""

    def __init_subclass__(cls, colour: str | None = None, **others: Any) -> None:
        """`colour` is the method's on the page, as #rrggbb. By default its name decides."""
        if colour and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise ValueError(f"A colour is written like #2b83d6, and {colour!r} is not.")
        cls.colour = colour or _SPARE_COLOURS[zlib.crc32(others.get("name", "").encode()) % len(_SPARE_COLOURS)]
        cls.ranges = {key: one for each in reversed(cls.__mro__) for key, one in vars(each).get("ranges", {}).items()}
        super().__init_subclass__(**others)

    def __init__(self, spec: Spec, samples: Samples) -> None:
        """Builds `encoder`, `objective` and `memory`. No sample is within reach yet."""
        super().__init__()
        self.spec, self.samples, data = spec, samples, samples.description
        self.options: Any = self.read_options(spec.method)
        # These come first, so that one seed gives every method the same initial encoder.
        backbone, objective = new_backbone(spec, data), part_class("objective", spec.objective.name)
        self.objective: Objective = objective(objective.read_options(spec.objective), spec.model, len(data.classes))
        self.encoder = Encoder(backbone, self.objective.projector(backbone.width))
        if spec.model.init == "xavier":
            init_xavier(self.encoder.projector if backbone.base else self.encoder)
        self.forward_pass: Pass = plain_pass
        """How a batch goes through an encoder in a training step: compiled, where that pays."""
        self.memory = Memory(min(getattr(self.options, "memory", 0), sum(task.size for task in data.tasks)))

    def plan_stages(self, tasks: int) -> list[StagePlan]:
        """What to train on for each row of the accuracy matrix, given the number of tasks. By default, each in turn."""
        return [StagePlan([task], learned=task + 1) for task in range(tasks)]

    def begin_task(self, stage: Stage) -> None:
        """Adds the modules that this stage needs, such as a teacher. `stage.index` is 0 for the first.

        To load a saved state, these calls are repeated for each stage so far, with no data: so read no samples here.
        """

    def inputs(self, step: Step) -> dict[str, Input]:
        """The batches to put through the encoder, by name. Their outputs arrive in `step.outputs`, by those names."""
        return {"new": step.batch}

    def losses(self, step: Step) -> Losses:
        """The scalar terms to add up and minimise. Each name becomes a series in the loss chart."""
        return {"objective": self.objective_loss(step.inputs["new"], step.outputs["new"])}

    def adjust_gradients(self, step: Step) -> None:
        """Called between `backward` and the optimiser's step, to read or change each parameter's `grad`."""

    def after_step(self, step: Step) -> None:
        """Called once the weights have moved: the place to offer the batch to a reservoir."""

    def end_task(self, stage: Stage, rng: Generator) -> MemoryQuality | None:
        """The last call with the task's samples within reach: `samples.tasks[stage.index].train` has their indices.

        Only those that are in `memory` afterwards can be used again. A method that selects them here may say how good
        the selection is.
        """
        return None

    def curate(self, edit: MemoryEdit) -> None:
        """Applies the user's edit, with the task that has just ended within reach. `Selecting` does it."""

    def slot_buffers(self) -> list[Tensor]:
        """The buffers that have a row for each slot of the memory, which `keep_slots` moves along with it."""
        return []

    def features(self, x: Tensor, task: int) -> Tensor:
        """What is scored: N × width, for N unaugmented samples of the given task. By default, the backbone's."""
        return self.encoder.backbone(x)

    def answers(self, x: Tensor, features: Tensor, task: int) -> Tensor:
        """A supervised method's own scores, N × all classes, of which the highest is its answer. By default, logits.

        `x` is N unaugmented samples, and `features` are what the hook of that name gave for them, as unit vectors.
        Only a method that `needs_task_identity` may use `task`. Classes that have not come yet are left out later.
        """
        return self.encoder(x).z

    def noise_radii(self) -> Tensor | None:
        """A number for each slot, to show beside the thumbnails."""
        return None

    def slot_notes(self) -> list[str | None]:
        """A few words on each slot, or on none, to show there too."""
        return []

    def generate(self, rng: Generator) -> list[Generated]:
        """Called a few times in each task, if the method `generates`."""
        return []

    # The rest are tools for the hooks above.

    def keep_slots(self, slots: Indices) -> None:
        """Empties all other slots of the memory, and moves these to its front, in this order."""
        self.memory.indices = self.memory.indices[slots]
        for buffer in self.slot_buffers():
            buffer[: len(slots)] = buffer[slots]

    def trim_tasks(self) -> int:
        """Cuts each task down to its share of the memory, which appended tasks shrink, and returns that share."""
        share, tasks = self.options.memory // len(self.samples.tasks), self.samples.tasks
        kept = [np.flatnonzero(np.isin(self.memory.indices, task.train))[:share] for task in tasks]
        self.keep_slots(np.concatenate(kept))
        return share

    def classes_of(self, tasks: Iterable[int]) -> NDArray[np.bool_]:
        """For each class, whether one of these tasks has it."""
        data = self.samples.description
        return np.isin(np.arange(len(data.classes)), [label for task in tasks for label in data.tasks[task].classes])

    def view(self, indices: Indices, rng: Generator) -> Input:
        """Augmented views of these samples, as the objective needs them. Only one that `uses_labels` gets any."""
        return self.samples.augmented(indices, self.objective.views, self.objective.uses_labels, rng)

    def with_stored(self, step: Step, count: int) -> Input:
        """The step's batch, followed by up to so many stored samples. None comes twice, to be its own negative."""
        drawn = self.memory.indices[self.memory.draw(count, step.rng)]
        stored = sorted({*drawn.tolist()}.difference(step.draw.indices.tolist()))
        return step.batch.joined(self.view(np.array(stored), step.rng)) if stored else step.batch

    def replay_view(self, indices: Indices, rng: Generator) -> Input:
        """One mild view of these samples: a crop and a flip, or a row's corruption."""
        return Input([self.samples.views.replay(self.samples.take(indices), rng)])

    def encode(self, batch: Input) -> list[Output]:
        """The encoder's output for each view, in a pass each, so that each has its own BatchNorm statistics."""
        return [self.forward_pass(self.encoder, view) for view in batch.views]

    def objective_loss(self, batch: Input, outputs: list[Output]) -> Tensor:
        """The objective's scalar loss on a batch, given what `encode` made of it."""
        return self.objective.batch_loss(batch, outputs)

    def trainable(self) -> list[nn.Parameter]:
        """The parameters that the optimiser moves."""
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def saved_state(self) -> dict[str, Tensor]:
        """Its `state_dict`, less the weights that are a pretrained base's own."""
        fixed = fixed_weights(self)
        return {key: value for key, value in self.state_dict(keep_vars=True).items() if id(value) not in fixed}

    def objective_gradient(self, batch: Input) -> Tensor:
        """The objective's gradient on a batch, as one vector over `trainable()`. It leaves `.grad` alone."""
        loss = self.objective_loss(batch, [self.encoder(view) for view in batch.views])
        return flatten(torch.autograd.grad(loss, self.trainable(), materialize_grads=True))

    @torch.no_grad()
    def unit_features(self, indices: Indices) -> Tensor:
        """The backbone's output for these samples, unaugmented, as unit vectors: N × `encoder.backbone.width`."""
        with evaluating(self):
            features = self.samples.map(lambda chunk: self.encoder.backbone(self.samples.views.clean(chunk)), indices)
        return nn.functional.normalize(features)

    @torch.no_grad()
    def embed(self, indices: Indices, samples: Samples | None = None) -> Tensor:
        """The projector's output for these samples, unaugmented, as unit vectors: N × `objective.width`."""
        samples = samples or self.samples
        with evaluating(self):
            z = samples.map(lambda chunk: self.encoder(samples.views.clean(chunk)).z, indices)
        if not z.isfinite().all():
            raise Diverged("The embeddings became NaN or infinite. Lower train.learning_rate.")
        return nn.functional.normalize(z)
