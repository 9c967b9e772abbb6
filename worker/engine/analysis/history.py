"""A run's encoder as it was after each task."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import Indices, Places
from retentia.shared.data.images import Report
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.runs import boundary_files
from retentia.worker.engine.checkpoint import Checkpoints
from retentia.worker.engine.device import pick_device
from retentia.worker.engine.learner import Learner
from retentia.worker.engine.sources import read_tasks


class History:
    def __init__(self, run_folder: Path, stages: int | None, places: Places, report: Report) -> None:
        self.places, self.report, self._checkpoints = places, report, Checkpoints(run_folder)
        self.last = max(boundary_files(run_folder), default=0) if stages is None else stages
        if not self.last:
            raise RetentiaError("The run has not finished its first task.")
        record = self._checkpoints.at_boundary(self.last).record
        report("Reading the data")
        sequence = read_tasks(record.spec, places, report)
        if sequence.content_hash != record.data_hash:
            raise InputError("data.source", "the data has changed since the run trained on it. Restore it.")
        device = pick_device("cpu" if record.spec.train.device == "cpu" else "auto")
        self._learner = learner = Learner(record.spec, sequence, device)
        self.spec, self.samples, self.method, self.data = record.spec, learner.samples, learner.method, sequence.data
        self.learned = [0, *(stage.learned for stage in learner.stages[: self.last])]
        self.names = ["Untrained", *(f"After task {count}" for count in self.learned[1:])]
        self.final_memory = self._checkpoints.at_boundary(self.last).method_state["memory._extra_state"][:-1].numpy()

    def visit(self, stages: list[int] | None = None) -> Iterator[int]:
        """Puts `method` at each stage's end in turn, from the untrained encoder on. It goes forwards only."""
        for stage in range(self.last + 1) if stages is None else stages:
            self.report(self.names[stage])
            self._learner.restore(self._checkpoints.at_boundary(stage))
            self.method.eval()
            yield stage

    def features(self, indices: Indices, task: int = 10**6) -> Tensor:
        """As unit vectors. Only PNN heeds the task, and by default it gives its newest column's."""
        clean = self.samples.views.clean
        return normalize(self.samples.map(lambda chunk: self.method.features(clean(chunk), task).float(), indices))

    def draw(self, count: int, rng: Generator, held_out: bool) -> Indices:
        """About so many samples, as many from each task."""
        parts = [task.test if held_out and len(task.test) else task.train for task in self.samples.tasks]
        return np.concatenate([rng.permutation(part)[: max(1, count // len(parts))] for part in parts])
