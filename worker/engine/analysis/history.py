"""A run's encoder as it was after each task."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import Indices
from retentia.shared.errors import RetentiaError
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.storage.runs import boundary_files
from retentia.worker.engine.hardware.device import pick_device
from retentia.worker.engine.plugins.parts import check_same_code
from retentia.worker.engine.running.bases import fetch_base
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.data import check_same_data, read_run
from retentia.worker.engine.running.run import Run


class History:
    """What an analysis works with: the run's `spec`, its `data` and `samples`, and its `method` at each moment.

    The moments are in `names`: the untrained encoder, then each task's end whose checkpoint was kept. `learned` counts
    the tasks learned at each, and `last` is the place of the last. `report` takes a line of text to show as progress.
    """

    def __init__(self, run_folder: Path, stages: int | None, places: DataPaths, report: Report) -> None:
        self.places, self.report, self._checkpoints = places, report, Checkpoints(run_folder)
        self._on_disk = sorted(boundary_files(run_folder))
        if not (final := max(self._on_disk, default=0) if stages is None else stages):
            raise RetentiaError("The run has not finished its first task.")
        checkpoint = self._checkpoints.at_boundary(final)
        record, self.final_memory = checkpoint.record, checkpoint.method_state["memory._extra_state"][:-1].numpy()
        check_same_code(record.plugins, record.spec, "the run")
        report("Reading the data")
        sequence = read_run(record.spec, run_folder, places, report)[0]
        check_same_data(record, sequence, "the run")
        base = fetch_base(record.spec, run_folder, places, report, record.base)
        self._run = run = Run(
            record.spec, sequence, pick_device("cpu" if record.spec.train.device == "cpu" else "auto"), base
        )
        self.spec, self.samples, self.method, self.data = record.spec, run.samples, run.method, sequence.data
        self._stages = [0, *(stage for stage in self._on_disk if 0 < stage <= final)]
        self.learned = [0, *(run.stages[stage - 1].learned for stage in self._stages[1:])]
        self.names = ["Pretrained" if base else "Untrained", *(f"After task {count}" for count in self.learned[1:])]
        self.last = len(self.names) - 1
        self.method.samples.show(self.samples.whole)

    def visit(self, stages: list[int] | None = None) -> Iterator[int]:
        """Puts `method` at each of these places in `names` in turn, or at all, in eval mode. It goes forwards only."""
        for place in range(self.last + 1) if stages is None else stages:
            self.report(self.names[place])
            if self._stages[place] in self._on_disk:  # Otherwise it is the untrained one, which the seed has made.
                self._run.restore(self._checkpoints.at_boundary(self._stages[place]))
            self.method.eval().samples.show(self.samples.whole)
            for edit in getattr(self.method.options, "edits", []):  # A checkpoint is from before its task's edits.
                if edit.after_task == self._stages[place] and (edit.remove or edit.pin):
                    self.method.curate(edit)
            yield place

    def features(self, indices: Indices, task: int = 10**6) -> Tensor:
        """The present encoder's, as unit vectors. Only PNN heeds the task; by default it gives its newest column's."""
        clean = self.samples.views.clean
        return normalize(self.samples.map(lambda chunk: self.method.features(clean(chunk), task).float(), indices))

    def draw(self, count: int, rng: Generator, held_out: bool) -> Indices:
        """The indices of about so many samples, as many from each task: test samples, if `held_out`."""
        parts = [task.test if held_out and len(task.test) else task.train for task in self.samples.tasks]
        return np.concatenate([rng.permutation(part)[: max(1, count // len(parts))] for part in parts])
