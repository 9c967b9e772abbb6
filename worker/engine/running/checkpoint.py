"""Checkpoints: the method's state, the memory's samples, the optimiser's state and the run's record, as arrays."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from retentia.shared.errors import RetentiaError
from retentia.shared.results.deltas import difference, patched
from retentia.shared.storage.checkpoints import Arrays, CheckpointFiles
from retentia.shared.storage.runs import PARENT, boundary_files, position_of
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.learning.optimizers import OptimizerState, optimizer_state
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.sampling.sample_set import SampleSet

CHECKPOINT_SECONDS = 60
_BFLOAT16 = ":bfloat16"  # NumPy has no such type, so these go as integers under a name that ends so.


@dataclass(frozen=True)
class Checkpoint:
    record: Record
    arrays: Arrays
    start: "Checkpoint | None" = None
    """For a checkpoint within a task, that of the task's start."""

    @property
    def method_state(self) -> dict[str, Tensor]:
        return as_tensors(_under(self.arrays, "method/"))

    @property
    def optimizer_state(self) -> OptimizerState:
        return as_tensors(_under(self.arrays, "optimizer/"))

    @property
    def memory(self) -> list[SampleSet]:
        return SampleSet.from_arrays(_under(self.arrays, "memory/"))


class Checkpoints:
    """A record is stored as what each task's end added to it, so that later checkpoints share those arrays."""

    def __init__(self, run_folder: Path, token: int = 0) -> None:
        """`token` is the fencing token of the worker's lease."""
        self.files = CheckpointFiles(run_folder, token)
        self._changes: Arrays = {}
        self._recorded: Any = None

    def save(self, record: Record, method: Method, optimizer: Optimizer | None) -> None:
        recorded = record.model_dump(mode="json")
        change = json.dumps(difference(self._recorded, recorded), separators=(",", ":")).encode()
        changes = self._changes | {f"record/{len(self._changes):03d}": np.frombuffer(change, np.uint8)}
        arrays = changes | as_arrays(method.saved_state(), "method/")
        arrays |= as_arrays(optimizer_state(optimizer) if optimizer else {}, "optimizer/")
        arrays |= {f"memory/{name}": x for kept in method.memory.samples for name, x in kept.as_arrays().items()}
        self.files.write(record.stage, record.stage_step, arrays)
        if not record.stage_step:
            self._changes, self._recorded = changes, recorded

    def newest(self) -> Checkpoint | None:
        """The checkpoint to go on from. Later ones are stored as changes to it."""
        if checkpoint := self.files.newest(self._read):
            start = checkpoint.start or checkpoint
            self._changes = {f"record/{name}": change for name, change in _under(start.arrays, "record/").items()}
            self._recorded = _replayed(self._changes)
        return checkpoint

    def at_boundary(self, stage: int, of_parent: bool = False) -> Checkpoint:
        """The checkpoint after so many stages. `of_parent` takes it from those that a fork was given."""
        path = boundary_files(self.files.folder / PARENT if of_parent else self.files.folder).get(stage)
        if path is None or (checkpoint := self._read(path)) is None:
            raise RetentiaError(f"The checkpoint from the end of task {stage} is missing or damaged.")
        return checkpoint

    def _read(self, path: Path) -> Checkpoint | None:
        (stage, step), start = position_of(path), None
        if step and not ((file := boundary_files(self.files.folder).get(stage)) and (start := self._read(file))):
            return None
        if (arrays := self.files.read(path)) is None:
            return None
        return Checkpoint(Record.model_validate(_replayed(_under(arrays, "record/"))), arrays, start)


class CheckpointTimer:
    """Decides when work of many steps writes a checkpoint: each minute, and when it is asked to stop."""

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop, self._saved_at = should_stop, time.monotonic()

    def after_step(self, save: Callable[[], None]) -> None:
        """Calls `save` if it is time, and then raises `Stopped` if that was asked for."""
        if (stop := self._should_stop()) or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            save()
            self._saved_at = time.monotonic()
        if stop:
            raise Stopped


def _replayed(changes: Arrays) -> Any:
    return reduce(patched, (json.loads(changes[name].tobytes()) for name in sorted(changes)), None)


def _under(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def as_arrays(state: Mapping[str, Any], prefix: str = "") -> Arrays:
    arrays = {}
    for name, tensor in state.items():
        if not isinstance(tensor, Tensor):
            raise RetentiaError(f"Only tensors can be saved, and the method's {name} is a {type(tensor).__name__}.")
        if tensor.dtype == torch.bfloat16:
            name, tensor = name + _BFLOAT16, tensor.view(torch.int16)
        arrays[prefix + name] = tensor.numpy(force=True)
    return arrays


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return {
        name.removesuffix(_BFLOAT16): tensor.view(torch.bfloat16) if name.endswith(_BFLOAT16) else tensor
        for name, tensor in tensors.items()
    }
