"""A fork's first stages: it takes each from its parent's checkpoint, in place of training it.

The fork ends up with checkpoints of its own for those stages, so that nothing later needs to know that it is one.
"""

from pathlib import Path

import numpy as np
import torch

from retentia.shared.data.tasks.split import TaskSequence
from retentia.shared.results.events import Scored
from retentia.shared.results.metrics import Floors, Row
from retentia.shared.results.result import Fork
from retentia.shared.spec import Spec
from retentia.shared.spec.forks import changes_between, check_fork, check_fork_point, scoring_of
from retentia.shared.storage.runs import PARENT, boundary_files
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.plugins.parts import check_same_code
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.data import check_same_data
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.running.run import Run
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.schedule import Draw, Stage


class Inheritance:
    def __init__(self, checkpoints: Checkpoints, run: Run, sequence: TaskSequence) -> None:
        self._checkpoints, self._run, spec = checkpoints, run, run.spec
        self._kept = sorted(boundary_files(checkpoints.files.folder / PARENT))
        self.stages = self._kept[-1]
        self.parent = parent = checkpoints.at_boundary(self.stages, of_parent=True).record
        self.results = [event.result for event in parent.history() if isinstance(event, Scored)]
        """The parent's, by the stages finished."""
        check_fork(parent.spec, spec)
        check_fork_point(parent.spec, spec, self.stages, self._kept)
        check_same_code(parent.plugins, spec, "the parent")
        check_same_data(parent, sequence, "the parent")
        self._is_longer = parent.spec.data.append != spec.data.append
        self._keeps_scores = (
            scoring_of(parent.spec) == scoring_of(spec) and not self._is_longer and bool(sequence.data.classes)
        )

    @staticmethod
    def is_waiting_in(folder: Path) -> bool:
        return (folder / PARENT).is_dir()

    def has_checkpoint(self, stages: int) -> bool:
        """Whether the parent kept that stage's checkpoint. If not, a later one stands in."""
        return stages in self._kept

    def adopt_untrained(self) -> dict[str, Floors] | None:
        """Returns the parent's floors, if they still hold."""
        if self.has_checkpoint(0):
            self._adopt(0)
        return self.parent.floors if self._keeps_scores else None

    def describe(self, record: Record) -> None:
        changes = changes_between(self.parent.spec, record.spec)
        record.lineage = [*self.parent.lineage, Fork(after_task=self.stages, changes=changes)]
        record.inherited_steps = np.diff([result.steps for result in self.results]).tolist()

    def adopt(self, stage: Stage) -> bool:
        """Returns whether the method's state is that of the stage's end, or else still has to close the stage."""
        whole = self._adopt(next(kept for kept in self._kept if kept > stage.index))
        self._run.show(self._run.task_of(stage))
        if not whole and self._run.method.memory.capacity and stage.tasks:
            _show_once(self._run.method, stage)
        return whole

    def rows(self, stage: Stage) -> dict[str, Row] | None:
        """The parent's scores, or None if they are to be taken again. An encoder that is gone scores no new task."""
        if not self._keeps_scores and self.has_checkpoint(stage.index) and self.has_checkpoint(stage.index + 1):
            return None
        tasks, rows = len(self._run.samples.tasks), self.parent.rows[stage.index]
        padded = {name: [*row, *[None] * (tasks - len(row))] for name, row in rows.items()}
        return {name: list[float | None]([None] * tasks) for name in self._run.scorer.measures} | padded

    def _adopt(self, stages: int) -> bool:
        """All of the method's state if it would have come out the same, and otherwise what the method takes over."""
        run, method = self._run, self._run.method
        state = self._checkpoints.at_boundary(stages, of_parent=True).method_state
        state = run.grown(state) if self._is_longer else state
        whole = _memory_recipe(self.parent.spec, method, stages) == _memory_recipe(run.spec, method, stages)
        if not whole:
            shapes = {key: own.shape for key, own in method.state_dict().items() if key.startswith(method.taken_over)}
            state = {key: tensor for key, tensor in state.items() if shapes.get(key) == tensor.shape}
        run.load(state, [run.samples.whole], strict=False)
        return whole


def _memory_recipe(spec: Spec, method: Method, stages: int) -> object:
    options = spec.method.model_dump()
    edits = [edit for edit in options.get("edits", []) if edit["after_task"] < stages]
    return [options.get(name) for name in ("name", *method.memory_options)], spec.selector, edits


def _show_once(method: Method, stage: Stage) -> None:
    """Shows the task to a method that fills its memory while it trains. No weight moves."""
    rng = stream(method.spec.seed, Purpose.METHOD, stage.index)
    train = rng.permutation(method.samples.tasks[stage.index].train)
    with evaluating(method):
        for indices in np.array_split(train, max(1, len(train) // method.spec.train.batch_size)):
            step = Step(Draw(indices, np.ones(len(indices), bool), epoch=0, epochs=1), method.view(indices, rng), rng)
            with torch.no_grad():
                step.outputs = {"new": [method.encoder(view) for view in step.batch.views]}
            method.after_step(step)
