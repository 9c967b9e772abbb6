"""A learner beside all of a run's data: what both training and analysis start from."""

import numpy as np
import torch

from retentia.shared.data.description import describe
from retentia.shared.data.tasks.split import TaskSequence
from retentia.shared.pretrained.base import Base
from retentia.shared.spec import Spec
from retentia.worker.engine.evaluation.scorer import Scorer
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.running.checkpoint import Checkpoint
from retentia.worker.engine.sampling.sample_set import SampleSet
from retentia.worker.engine.sampling.samples import Samples
from retentia.worker.engine.sampling.schedule import Stage


class RunSamples(Samples):
    """Every sample of every task, the test samples too. They are for scoring, and no method gets them."""

    def __init__(self, sequence: TaskSequence, spec: Spec, device: torch.device, base: Base | None = None) -> None:
        super().__init__(describe(sequence, base, spec.model.standardise == "data"), spec, device)
        data, task_of = sequence.data, np.full(len(sequence.data.y), -1)
        for number, task in enumerate(sequence.tasks):
            task_of[task.train] = number
        self.whole = SampleSet(np.arange(len(data.y)), data.ids, task_of, data.y, data.x)
        self.show(self.whole)
        self.data, self.tasks, self.summaries = data, sequence.tasks, sequence.summaries
        self.mislabelled = sequence.mislabelled


class Run(Learner):
    def __init__(self, spec: Spec, sequence: TaskSequence, device: torch.device, base: Base | None = None) -> None:
        self.samples = RunSamples(sequence, spec, device, base)
        super().__init__(spec, self.samples.description, device)
        self.stages = [self.stage(index, self.samples.whole) for index in range(len(self.plans))]
        self.scorer = Scorer(self.method, self.samples, sequence.copies)
        self.show(self.task_of(self.stages[0]))

    def task_of(self, stage: Stage) -> SampleSet:
        """All that the method may see in this stage."""
        return self.samples.whole.where(np.isin(self.samples.whole.tasks, stage.tasks))

    def begin(self, stage: Stage) -> None:
        self.show(self.task_of(stage))
        super().begin(stage)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Moves the learner to a checkpoint of this run, no earlier than where it is."""
        record = checkpoint.record
        for stage in self.stages[self.begun : record.stage + bool(record.stage_step)]:
            self.begin(stage)
        # Format 1 held neither the description nor the memory's samples.
        self.load(checkpoint.method_state, checkpoint.memory if record.description else [self.samples.whole])
