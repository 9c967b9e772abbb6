"""Reading what earlier releases stored as if it were of today's format. The files themselves stay as they are."""

import json
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

_ENCODER, _TEACHER = "method/encoder.", "method/teacher."


def read_format1_checkpoint(content: bytes, at_start: dict[str, NDArray[Any]] | None) -> dict[str, NDArray[Any]]:
    """Such a checkpoint is one safetensors file, with neither the data's description nor the memory's samples.

    Its teacher had BatchNorm folded in, so that is made anew from the encoder of the checkpoint `at_start` of the task.
    At a task's end, no step will use the teacher, and any encoder will do. The landmarks for drift are now derived.
    """
    arrays = safetensors.numpy.load(content)
    record = json.loads(arrays.pop("record.json").tobytes()) | {"format": 2}
    kept = {name: array for name, array in arrays.items() if not name.startswith((_TEACHER, "method/landmarks."))}
    if any(name.startswith(_TEACHER) for name in arrays):
        encoder = {name: array for name, array in (at_start or arrays).items() if name.startswith(_ENCODER)}
        kept |= {name.replace(_ENCODER, f"{_TEACHER}original.", 1): array for name, array in encoder.items()}
    return kept | {"record/000": np.frombuffer(json.dumps([record]).encode(), np.uint8)}
