"""iCaRL (Rebuffi et al., CVPR 2017): distillation, a memory chosen by herding, and the nearest mean of it."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from retentia.shared.data.dataset import UNLABELLED
from retentia.shared.data.tasks.split import Task
from retentia.shared.parts.groups import MemoryOptions
from retentia.shared.parts.options import MAX_COUNT, names_a
from retentia.shared.spec import Spec
from retentia.worker.engine.methods.base import Losses, Method, Step
from retentia.worker.engine.methods.class_incremental import ClassIncremental
from retentia.worker.engine.methods.selection import select
from retentia.worker.engine.networks.encoder import Teacher
from retentia.worker.engine.sampling.samples import Samples
from retentia.worker.engine.sampling.schedule import Stage, StagePlan


class ICaRL(ClassIncremental, name="icarl", title="iCaRL", colour="#3d5fc4"):
    """Trains on the task and the memory, with the previous network's targets; answers by the nearest class mean."""

    needs_common_columns = True
    has_teacher = True
    memory_options = (*Method.memory_options, "memory_per_class", "selector")

    class Options(MemoryOptions):
        memory_per_class: int | None = Field(None, ge=1, le=MAX_COUNT)
        """Stores at most so many samples of each class, so that the memory grows. Empty always fills it."""
        selector: str = Field("herding", json_schema_extra=names_a("selector"))
        """How each class's share of the memory is chosen. herding is the paper's."""

    options: Options
    means: Tensor  # By class: the unit mean of its stored samples' features, or zeros.

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        self.register_buffer("means", torch.zeros(self.objective.width, self.encoder.backbone.width))

    def plan_stages(self, tasks: int) -> list[StagePlan]:
        sizes, stored = [task.size for task in self.samples.description.tasks], []
        for task in range(tasks):
            classes = int(self.classes_of(range(task)).sum())
            stored.append(min(classes * self._share(classes), self.memory.capacity, sum(sizes[:task])))
        return [replace(plan, stored=count) for plan, count in zip(super().plan_stages(tasks), stored, strict=True)]

    def begin_task(self, stage: Stage) -> None:
        super().begin_task(stage)
        self.teacher = Teacher(self.encoder, self.forward_pass) if stage.index else None

    def losses(self, step: Step) -> Losses:
        logits, targets = step.outputs["new"][0].z, step.batch.targets
        assert targets is not None
        counted = (self.own_classes | self.earlier_classes) * targets.sum(dim=1, keepdim=True)
        if self.teacher:
            (past,) = self.teacher(step.batch.views, self.encoder)
            targets = torch.where(self.own_classes, targets, past.z.sigmoid())
        total = binary_cross_entropy_with_logits(logits, targets, counted, reduction="sum")
        return {"objective": total / counted.sum().clamp(min=1)}

    def end_task(self, stage: Stage, rng: Generator) -> None:
        """A class of an earlier task keeps its first picks. One of this task is chosen anew."""
        held = np.concatenate([self.memory.indices, self.samples.tasks[stage.index].train])
        labels, own = self.samples.labels(held), self.classes_of(stage.tasks)
        classes = np.setdiff1d(labels, [UNLABELLED]).tolist()
        share, kept = self._share(len(classes)), [held[:0]]
        for label in classes[: self.memory.capacity]:
            members = held[labels == label]
            if own[label]:
                task = Task("", [label], members, held[:0])
                members = members[select(self, task, self.unit_features(members), self.options.selector, share, rng)[0]]
            kept.append(members[:share])
            self.means[label] = normalize(self.unit_features(kept[-1]).mean(dim=0), dim=0)
        self.memory.indices = np.concatenate(kept)

    def answers(self, x: Tensor, features: Tensor, task: int) -> Tensor:
        return (features @ self.means.T).masked_fill(~self.means.any(dim=1), -torch.inf)

    def _share(self, classes: int) -> int:
        return min(max(1, self.options.memory // max(1, classes)), self.options.memory_per_class or MAX_COUNT)
