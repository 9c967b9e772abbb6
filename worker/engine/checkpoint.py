"""Checkpoints: one safetensors file each, holding the tensors and the run's record as JSON. No pickle.

A file is named TASKS-STEP-TOKEN-CRC: the stages finished, the steps into the next, the fencing token of the worker that
wrote it, and a checksum of its bytes.
"""

import logging
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from retentia.shared.errors import RetentiaError
from retentia.shared.files import UNFINISHED, write_whole
from retentia.shared.runs import CHECKPOINTS, boundary_files
from retentia.worker.engine.record import Record

_KEPT_WITHIN_TASK = 2  # The second is for when the newest turns out damaged.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    record: Record
    tensors: dict[str, Tensor]

    @property
    def method_state(self) -> dict[str, Tensor]:
        return self._under("method/")

    def restore_optimizer(self, optimizer: Optimizer) -> None:
        state: dict[int, dict[str, Any]] = {}
        for key, tensor in self._under("optimizer/").items():
            number, _, name = key.partition("/")
            state.setdefault(int(number), {})[name] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        for parameter, slots in optimizer.state.items():
            for name, tensor in slots.items():
                # Files are row-major, and fused optimisers need their state laid out like the parameter.
                if tensor.shape == parameter.shape:
                    slots[name] = torch.empty_like(parameter).copy_(tensor)

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in self.tensors.items() if key.startswith(prefix)}


def _read(path: Path) -> Checkpoint | None:
    """None if it is damaged."""
    content = path.read_bytes()
    if not path.stem.endswith(f"-{zlib.crc32(content):08x}"):
        return None
    tensors = safetensors.torch.load(content)
    return Checkpoint(Record.model_validate_json(tensors["record.json"].numpy().tobytes()), tensors)


class Checkpoints:
    def __init__(self, run_folder: Path, token: int = 0) -> None:
        self._folder, self._token = run_folder / CHECKPOINTS, token

    def save(self, record: Record, method: nn.Module, optimizer: Optimizer | None) -> None:
        tensors = {f"method/{key}": tensor for key, tensor in method.state_dict().items()}
        for parameter, slots in (optimizer.state_dict()["state"] if optimizer else {}).items():
            tensors |= {f"optimizer/{parameter}/{name}": tensor for name, tensor in slots.items() if tensor is not None}
        tensors["record.json"] = torch.from_numpy(np.frombuffer(record.model_dump_json().encode(), np.uint8).copy())
        content = safetensors.torch.save({key: tensor.cpu().contiguous() for key, tensor in tensors.items()})
        name = f"{record.stage:03d}-{record.stage_step:010d}-{self._token:04d}-{zlib.crc32(content):08x}.safetensors"
        write_whole(self._folder / name, content)
        self._prune(record.stage)

    def newest(self) -> Checkpoint | None:
        for leftover in self._folder.glob(f".*{UNFINISHED}"):
            leftover.unlink(missing_ok=True)
        for path in reversed(self._files()):
            if checkpoint := _read(path):
                return checkpoint
            logger.warning("%s is damaged; going back to the checkpoint before it.", path.name)
            path.replace(path.with_suffix(".damaged"))
        return None

    def at_boundary(self, stage: int) -> Checkpoint:
        path = boundary_files(self._folder.parent).get(stage)
        if path is None or (checkpoint := _read(path)) is None:
            raise RetentiaError(f"The checkpoint from the end of task {stage} is missing or damaged.")
        return checkpoint

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*-*-*-*.safetensors"))

    def _prune(self, stage: int) -> None:
        """Every task's end is kept, since its encoder is a result."""
        within_task = [path for path in self._files() if int(path.name.split("-")[1])]
        current = [path for path in within_task if int(path.name.split("-")[0]) >= stage]
        for path in set(within_task) - set(current[-_KEPT_WITHIN_TASK:]):
            path.unlink(missing_ok=True)
