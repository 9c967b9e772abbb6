"""The state that learning changes, and the one training loop."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from retentia.shared.data.description import DataDescription
from retentia.shared.errors import RetentiaError
from retentia.shared.results.result import MemoryQuality
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import trains_nothing
from retentia.worker.engine.hardware.device import layout_for, pick_precision
from retentia.worker.engine.learning.optimizers import (
    OptimizerState,
    apply_gradients,
    build_optimizer,
    load_optimizer,
    make_room_for_momentum,
    set_learning_rate,
    use_carried_momentum,
)
from retentia.worker.engine.methods.base import Losses, Method, Step
from retentia.worker.engine.methods.references import Untouched
from retentia.worker.engine.networks.encoder import plain_pass
from retentia.worker.engine.plugins.parts import part_class
from retentia.worker.engine.sampling.randomness import Purpose, draw_seed, own_generators, seed_torch, stream
from retentia.worker.engine.sampling.sample_set import SampleSet
from retentia.worker.engine.sampling.samples import Samples
from retentia.worker.engine.sampling.schedule import Draw, Stage

_VALUES_AHEAD, _STEPS_AHEAD = 1 << 20, 32


class Learner:
    """An encoder, a method and its memory. It is built from a spec and a description of the data, with no data."""

    def __init__(self, spec: Spec, description: DataDescription, device: torch.device) -> None:
        self.spec, self.description, self.device = spec, description, device
        self.precision = pick_precision(spec.train.precision, device)
        seed_torch(draw_seed(stream(spec.seed, Purpose.WEIGHTS)), self.device)
        kind = Untouched if trains_nothing(spec.flat()) else part_class("method", spec.method.name)
        self.method: Method = kind(spec, Samples(description, spec, device))
        self._place_method()
        self.plans = self.method.plan_stages(len(description.tasks))
        self.begun = 0
        """How many stages the method has begun."""

    def stage(self, index: int, task: SampleSet | None = None) -> Stage:
        """The stage of that index, over these samples. With none, it has no steps."""
        plan = self.plans[index]
        groups = [task.indices[task.tasks == number] for number in plan.tasks] if task else []
        if groups and len(self.description.tables) < 2:
            groups = [np.concatenate(groups)]
        return Stage(index, plan, groups, self.spec.train.of_stage(index), self.spec.seed, self.method.memory.capacity)

    def show(self, *sets: SampleSet) -> None:
        """Puts these samples within the method's reach. Of those that were, only the memory's stay."""
        samples, memory = self.method.samples, self.method.memory
        memory.copy_from(samples.sets)
        samples.show(*sets, *memory.samples)

    def begin(self, stage: Stage) -> None:
        """Lets the method and the objective add the modules that this stage needs."""
        seed_torch(draw_seed(stream(self.spec.seed, Purpose.WEIGHTS, stage.index)), self.device)
        self.method.begin_task(stage)
        self.method.objective.begin_task(self.method.encoder)
        if self.spec.train.carries_momentum:
            make_room_for_momentum(self.method)
        self._place_method()
        self.begun = stage.index + 1

    def prepared(self, stage: Stage, first: int) -> Iterator[tuple[Step, int]]:
        """The stage's steps from `first` on, each with its views, its stream and a seed for torch's own generator.

        Small ones are prepared many in a row, which costs a fraction of what it does between steps that clear the
        processor's caches. Their position in the run seeds every draw, so that changes no number.
        """
        seed, method, number = self.spec.seed, self.method, first
        values = self.spec.train.batch_size * method.objective.views * math.prod(self.description.input_shape)
        for draws in stage.phases(first, lambda: method.memory.indices):
            while some := list(islice(draws, min(max(1, _VALUES_AHEAD // values), _STEPS_AHEAD))):
                ready = []
                for draw in some:
                    views, own = (stream(seed, use, stage.index, number) for use in (Purpose.VIEWS, Purpose.METHOD))
                    torch_seed, number = draw_seed(views), number + 1
                    ready.append((Step(draw, method.view(draw.indices, views), own), torch_seed))
                yield from ready

    def step(self, step: Step, torch_seed: int, optimizer: Optimizer) -> Losses:
        """One optimiser step, as `prepared` gave it."""
        method = self.method
        seed_torch(torch_seed, self.device)
        if method.forward_pass is not plain_pass:
            torch.compiler.cudagraph_mark_step_begin()
        step.inputs = method.inputs(step)
        with torch.autocast(self.device.type, torch.bfloat16) if self.precision == "bfloat16" else nullcontext():
            step.outputs = {name: method.encode(batch) for name, batch in step.inputs.items()}
            losses = method.losses(step)
        reduce(torch.add, losses.values()).backward()
        method.adjust_gradients(step)
        apply_gradients(optimizer)
        method.objective.after_step(method.encoder)
        method.after_step(step)
        return {name: loss.detach() for name, loss in losses.items()}

    def end(self, stage: Stage) -> MemoryQuality | None:
        """Lets the method close the stage, after which its task is out of reach."""
        seed_torch(draw_seed(stream(self.spec.seed, Purpose.SELECTION, stage.index, 0)), self.device)
        quality = self.method.end_task(stage, stream(self.spec.seed, Purpose.SELECTION, stage.index))
        self.show()
        return quality

    def load(self, state: Mapping[str, Tensor], stored: list[SampleSet], strict: bool = True) -> None:
        """Takes the method's `saved_state` and the memory's samples. The state's stages must have been begun.

        `stored` may hold more samples than the memory's. Unless `strict`, what the state lacks stays as it is.
        """
        own = self.method.state_dict()
        of_base = own.keys() - self.method.saved_state().keys()
        for key, tensor in state.items():  # A buffer may have grown since it was registered, or have been None.
            path, _, name = key.rpartition(".")
            owner = _submodule(self.method, path)
            if owner and name in owner._buffers and (key not in own or own[key].shape != tensor.shape):
                setattr(owner, name, torch.empty_like(tensor, device=self.device))
        try:
            self.method.load_state_dict({key: own[key] for key in of_base} | dict(state), strict)
        except RuntimeError as error:
            raise RetentiaError(
                f"The saved state does not fit {self.spec.method.name}, which must add its modules in __init__ or "
                f"begin_task. {' '.join(str(error).split()):.500}"
            ) from None
        self.method.memory.copy_from(stored)
        self.method.samples.show(*self.method.memory.samples)

    def grown(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """A state from before there were so many classes, tables or slots. The new ones keep their fresh values."""
        own, fitted = self.method.state_dict(), dict(state)
        for key, old in state.items():
            new = old if key.endswith("_extra_state") else own.get(key, old)
            if new.shape != old.shape and new.ndim == old.ndim and np.greater_equal(new.shape, old.shape).all():
                fitted[key] = new.clone()
                fitted[key][self._old_places(state, old, new)] = old.to(new.device)
        return fitted

    def _old_places(self, state: Mapping[str, Tensor], old: Tensor, new: Tensor) -> tuple[slice, ...] | Tensor:
        """At the start of each axis; but a vector over a network's weights has the new weights in its midst."""
        for part in ("encoder.backbone", "encoder"):
            named = self.method.get_submodule(part).named_parameters(part)
            trained = {name: weights for name, weights in named if weights.requires_grad}
            if new.shape == (sum(weights.numel() for weights in trained.values()),):
                masks = {name: torch.zeros_like(weights, dtype=torch.bool) for name, weights in trained.items()}
                for name, mask in masks.items():
                    mask[tuple(map(slice, state.get(name, mask).shape))] = True
                if (places := torch.cat([mask.flatten() for mask in masks.values()])).sum() == len(old):
                    return places
        return tuple(map(slice, old.shape))

    def _place_method(self) -> None:
        self.method.to(self.device, memory_format=layout_for(self.device)).train()  # type: ignore[call-overload]


def rebuilt(
    spec: Spec,
    description: DataDescription,
    device: torch.device,
    stages: int,
    state: Mapping[str, Tensor] | None,
    stored: list[SampleSet],
) -> Learner:
    """A learner as it was after so many stages, though there may be more classes and tasks by now."""
    with own_generators():
        learner = Learner(spec, description, device)
        for index in range(stages):
            learner.begin(learner.stage(index))
    if state is not None:
        learner.load(learner.grown(state), stored)
    return learner


def _submodule(module: torch.nn.Module, path: str) -> torch.nn.Module | None:
    try:
        return module.get_submodule(path)
    except AttributeError:
        return None


@dataclass(frozen=True)
class ResumeState:
    """How far a stage that was begun has got: its steps, and its optimiser's state."""

    steps: int
    optimizer: OptimizerState = field(default_factory=dict)


OnStep = Callable[[Draw, Losses, Optimizer], None]


def learn(
    learner: Learner,
    stage: Stage,
    task: SampleSet,
    on_step: OnStep | None = None,
    resume_state: ResumeState | None = None,
) -> MemoryQuality | None:
    """Trains the learner on one task, which it does not need afterwards. Returns the quality of what it stored.

    `on_step` is called after each step, and may raise to stop. To go on from there, give a `resume_state`.
    """
    learner.show(task)
    if resume_state is None:
        learner.begin(stage)
    if not stage.steps:
        return learner.end(stage)
    options, first = learner.spec.train.of_stage(stage.index), resume_state.steps if resume_state else 0
    optimizer = build_optimizer(learner.method.trainable(), options, learner.method.encoder.backbone.parameters())
    if resume_state:
        load_optimizer(optimizer, resume_state.optimizer)
    if options.carries_momentum:
        use_carried_momentum(optimizer, learner.method)
    for number, (step, torch_seed) in enumerate(learner.prepared(stage, first), first):
        set_learning_rate(optimizer, options, number / stage.steps, 1 / stage.steps, step.draw.epoch)
        losses = learner.step(step, torch_seed, optimizer)
        if on_step:
            on_step(step.draw, losses, optimizer)
    return learner.end(stage)
