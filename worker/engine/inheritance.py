"""A fork's first stages: it takes each from its parent's checkpoint, in place of training it.

The fork ends up with checkpoints of its own for those stages, so that nothing later needs to know that it is one.
"""

import shutil
from pathlib import Path

import numpy as np
import torch

from retentia.shared.data.split import TaskSequence
from retentia.shared.errors import InputError
from retentia.shared.metrics import Floors
from retentia.shared.result import Fork
from retentia.shared.runs import PARENT, boundary_files
from retentia.shared.spec import Spec
from retentia.shared.spec.forks import changes_between, check_fork
from retentia.worker.engine.checkpoint import Checkpoint, Checkpoints
from retentia.worker.engine.learner import Learner
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.randomness import Purpose, stream
from retentia.worker.engine.record import Record
from retentia.worker.engine.schedule import Draw, Stage

_SHAPES_MEMORY = {"name", "memory", "memory_fraction", "selector", "neighbours", "replay_sampling"}
_SHARED_BY_METHODS = ("encoder.", "objective.", "to_past.")


class Inheritance:
    def __init__(self, folder: Path, learner: Learner, sequence: TaskSequence) -> None:
        self._folder, self._learner, spec = folder / PARENT, learner, learner.spec
        self.stages = max(boundary_files(self._folder))
        self._checkpoints = Checkpoints(self._folder)
        self._parent = parent = self._checkpoints.at_boundary(self.stages).record
        check_fork(parent.spec, spec)
        if parent.data_hash != sequence.hash_of(parent.spec.data.tasks + len(parent.spec.data.append)):
            raise InputError("data.source", "the data has changed since the parent trained on it. Restore it.")
        scoring = [(one.data.append, one.evaluation.protocol, one.evaluation.neighbours) for one in (parent.spec, spec)]
        self.keeps_scores = scoring[0] == scoring[1] and bool(sequence.data.classes)

    @staticmethod
    def is_waiting_in(folder: Path) -> bool:
        return (folder / PARENT).is_dir()

    def adopt_untrained(self) -> dict[str, Floors] | None:
        """Returns the parent's floors, if they still hold."""
        self._adopt(self._checkpoints.at_boundary(0))
        return self._parent.floors if self.keeps_scores else None

    def describe(self, record: Record) -> None:
        changes = changes_between(self._parent.spec, record.spec)
        record.lineage = [*self._parent.lineage, Fork(after_task=self.stages, changes=changes)]
        steps = [0, *(self._checkpoints.at_boundary(stage + 1).record.steps for stage in range(self.stages))]
        record.inherited_steps = np.diff(steps).tolist()

    def adopt(self, stage: Stage) -> tuple[Record, bool]:
        """Returns the parent's record at the stage's end, and whether the method has closed the stage as well."""
        checkpoint = self._checkpoints.at_boundary(stage.index + 1)
        whole = self._adopt(checkpoint)
        if not whole and self._learner.method.memory.capacity:
            _show_once(self._learner.method, stage)
        return checkpoint.record, whole

    def discard(self) -> None:
        aside = self._folder.rename(self._folder.with_name(f".{PARENT}"))
        shutil.rmtree(aside)

    def _adopt(self, checkpoint: Checkpoint) -> bool:
        """All of the method's state if it would have come out the same, and otherwise only the networks."""
        method, stage = self._learner.method, checkpoint.record.stage
        whole = _memory_recipe(checkpoint.record.spec, stage) == _memory_recipe(method.spec, stage)
        state = method.state_dict()
        for key, inherited in checkpoint.method_state.items():
            if key not in state or key.startswith("landmarks.") or not (whole or key.startswith(_SHARED_BY_METHODS)):
                continue
            if key == "memory._extra_state" or inherited.shape == state[key].shape:
                state[key] = inherited
            elif method.spec.data.append != checkpoint.record.spec.data.append:
                # New classes and new tables add rows and columns at the end, which keep their fresh values.
                corner = tuple(slice(min(sizes)) for sizes in zip(inherited.shape, state[key].shape, strict=True))
                state[key][corner] = inherited[corner].to(state[key].device)
        method.load_state_dict(state)
        return whole


def _memory_recipe(spec: Spec, stage: int) -> object:
    edits = [edit for edit in getattr(spec.method, "edits", []) if edit.after_task < stage]
    return spec.method.model_dump(include=_SHAPES_MEMORY), edits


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
