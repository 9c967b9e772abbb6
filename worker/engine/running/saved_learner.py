"""Going on from a run with new data alone: no earlier task's files are needed, and none is scored."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, as_ids, source_error
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.tasks.appending import in_terms_of
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.files import keep_base
from retentia.shared.spec.data import AppendedTask
from retentia.shared.storage.runs import RESULT, boundary_files
from retentia.worker.engine.control import Control
from retentia.worker.engine.learning.learner import Learner, rebuilt
from retentia.worker.engine.networks.saving import save_encoder
from retentia.worker.engine.plugins.parts import plugin_hashes
from retentia.worker.engine.running.bases import load_run
from retentia.worker.engine.running.batch import embed_batch, learn_batch
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.sampling.randomness import own_generators
from retentia.worker.engine.sampling.sample_set import SampleSet
from retentia.worker.engine.sources import read_source
from retentia.worker.engine.sources.in_memory import read_in_memory


class SavedLearner:
    """An encoder, its method and its memory, as a run left them. It needs none of that run's data.

    learner = retentia.load("runs/january")
    learner.learn("photos/february")
    learner.save("runs/february")
    vectors = learner.embed("photos/march")
    """

    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    @classmethod
    def load(cls, folder: Path, device: str = "auto", places: DataPaths | None = None) -> Self:
        return cls(load_run(folder, device, places or DataPaths()))

    @property
    def encoder(self) -> torch.nn.Module:
        """The backbone, in eval mode. It takes N × 3 × size × size from 0 to 1, encoded rows, or tokens."""
        return self._learner.method.encoder.backbone.eval()

    @property
    def tasks(self) -> list[str]:
        """The names of the tasks learned so far."""
        learner = self._learner
        return [task.name for task in learner.description.tasks[: learner.plans[learner.begun - 1].learned]]

    @property
    def memory(self) -> list[str]:
        """The ids of the samples that it has stored."""
        method = self._learner.method
        return method.samples.ids(method.memory.indices)

    def learn(self, data: Any, name: str | None = None) -> None:
        """Learns one more task: all of `data`, but for a test set of its own. If that fails, nothing has changed.

        `data` is a path, or data in memory as `retentia.train` takes it. Its samples' ids begin with `name`, which is
        by default the path's own. The memory keeps its budget, so each earlier task's share of it shrinks.
        """
        old, number = self._learner, self._learner.begun
        if old.method.needs_all_tasks:
            raise InputError("method.name", f"{old.spec.method.name} learns all tasks at once, and so cannot go on.")
        if old.method.needs_slot_per_task and old.method.options.memory <= number:
            raise InputError("method.memory", f"{old.method.options.memory} leaves no slot for task {number + 1}.")
        name = name or (Path(data).stem if isinstance(data, str | os.PathLike) else f"task-{number + 1}")
        new, labels = self._read(data, with_test_set=False)
        if old.method.objective.uses_labels and not labels:
            raise InputError("objective.name", f"{old.spec.objective.name} needs labels, and the data has none.")
        known, count = old.description, len(new.y)
        changes = {"classes": new.classes, "tables": new.tables, "next_index": known.next_index + count}
        description = known.with_task(number, name, labels, count).model_copy(update=changes)
        indices, ids = known.next_index + np.arange(count), as_ids(new.ids, f"{name}/")
        task = SampleSet(indices, ids, np.full(count, number), new.y, new.x)
        with own_generators():
            state, stored = old.method.saved_state(), old.method.memory.samples
            learner = rebuilt(old.spec, description, old.device, number, state, stored)
            learn_batch(learner, task, Control())
        self._learner = learner

    def embed(self, data: Any) -> dict[str, NDArray[np.float32]]:
        """Each sample's features as a unit vector, by its id, in the order in which they were read."""
        new, _ = self._read(data, with_test_set=True)
        return dict(zip(new.ids.tolist(), embed_batch(self._learner, new.x, Control()), strict=True))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes all that `retentia.load` needs: to a new folder, or over an earlier state of this learner."""
        folder, learner = Path(folder), self._learner
        if (folder / RESULT).exists():
            raise InputError("folder", f"{folder} holds a run, whose scores would no longer be true. Name another.")
        if (held := max(boundary_files(folder), default=0)) > learner.begun:
            raise InputError("folder", f"{folder} holds a learner that has learned more, {held} tasks. Name another.")
        record = Record(spec=learner.spec, description=learner.description, plugins=plugin_hashes(learner.spec))
        record.stage, checkpoints = learner.begun, Checkpoints(folder)
        checkpoints.save(record, learner.method, None)
        checkpoints.files.keep_last()
        if (base := learner.description.base) and base.is_export:
            keep_base(base, folder)

    def export(self, file: str | os.PathLike[str]) -> None:
        """Writes the encoder as one safetensors file that needs no other, which `model.backbone` can name."""
        learner = self._learner
        save_encoder(learner.method.encoder, learner.spec, learner.description, Path(file))

    def __repr__(self) -> str:
        return f"<SavedLearner {self._learner.spec.method.name}: {len(self.tasks)} tasks, {len(self.memory)} stored>"

    def _read(self, data: Any, with_test_set: bool) -> tuple[Dataset, list[int]]:
        """The data in terms of the known classes and tables, and the classes that it has."""
        known, options = self._learner.description, self._learner.spec.data
        if isinstance(data, str | os.PathLike):
            options = options.for_appended(AppendedTask(source=os.fspath(data)))
            if len(known.tables) == 1:  # One month's cells may well suggest other types than another's.
                kinds = {column.name: column.kind for column in known.tables[0].features}
                options = options.model_copy(update={"columns": kinds})
            arrived = read_source(options, DataPaths(), lambda activity: None)
        else:
            arrived = read_in_memory(data, None, options, known.modality, known.sample_shape)
        if arrived.modality != known.modality or len(arrived.tables) > 1:
            raise source_error(f"it has learned {known.modality}. Give it {modality_named(known.modality).wanted}.")
        taken, labels = np.flatnonzero(with_test_set | ~arrived.is_test), list(range(len(arrived.classes)))
        new, labels = in_terms_of(known.classes, known.tables, arrived, taken, labels)
        if len(new.tables) > len(known.tables):
            raise source_error("this table's columns are not those of any table that it has learned.")
        if known.encoding:
            missing = known.encoding.centre.shape[1] - new.x.shape[1]  # Rows are as wide as the widest table's.
            new = replace(new, x=np.pad(new.x.astype(np.float64), ((0, 0), (0, missing))))
        return new, labels
