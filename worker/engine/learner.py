"""A method on its device, with the stages that it goes through: what both training and analysis start from."""

import numpy as np
import torch

from retentia.shared.data.split import TaskSequence
from retentia.shared.spec import Spec
from retentia.worker.engine.checkpoint import Checkpoint
from retentia.worker.engine.evaluation.scorer import Scorer
from retentia.worker.engine.methods import METHODS
from retentia.worker.engine.randomness import Purpose, seed_torch, stream
from retentia.worker.engine.samples import Samples
from retentia.worker.engine.schedule import Lesson, Stage


class Learner:
    def __init__(self, spec: Spec, sequence: TaskSequence, device: torch.device) -> None:
        self.spec, self.device, self.samples = spec, device, Samples(sequence, spec, device)
        seed_torch(stream(spec.seed, Purpose.WEIGHTS))
        self.method = METHODS[spec.method.name](spec, self.samples)
        self._place_method()
        self.stages = [self._plan(*numbered) for numbered in enumerate(self.method.lessons(len(sequence.tasks)))]
        self.scorer = Scorer(self.method)
        self._begun = 0

    def begin(self, stage: Stage) -> None:
        seed_torch(stream(self.spec.seed, Purpose.WEIGHTS, stage.index))
        self.method.begin_task(stage)
        self._place_method()
        self._begun = stage.index + 1

    def restore(self, checkpoint: Checkpoint) -> None:
        """To a checkpoint of this run, no earlier than where it is."""
        for stage in self.stages[self._begun : checkpoint.record.stage + bool(checkpoint.record.stage_step)]:
            self.begin(stage)
        self.method.load_state_dict(checkpoint.method_state)

    def _plan(self, index: int, lesson: Lesson) -> Stage:
        groups = [self.samples.tasks[task].train for task in lesson.tasks]
        if groups and len(self.samples.data.tables) < 2:
            groups = [np.concatenate(groups)]
        return Stage(index, lesson, groups, self.spec.train, self.spec.seed)

    def _place_method(self) -> None:
        self.method.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
