"""How much disk a run will take, worked out from its spec and from what its parts declare."""

from dataclasses import dataclass

from retentia.shared.spec import Spec
from retentia.shared.spec.parts import KNOWN, Parts

_FLOAT_BYTES = 4
_BYTES_PER_TASK = 20_000  # The record, the names of the tensors, and the small ones.
_ROW_BYTES = 200
_SHOWN_PER_TASK, _LARGEST_THUMBNAIL = 256, 96


@dataclass(frozen=True)
class Size:
    """A backbone's weights and features: each the sum of its terms, where width and depth are the `model.` options."""

    weights: int = 0
    weights_per_width_squared: int = 0
    weights_per_layer_and_width_squared: int = 0
    features: int = 0
    features_per_width: int = 0


@dataclass(frozen=True)
class Footprint:
    kept: int
    """Bytes, once it has ended."""
    while_training: int
    """Further bytes, for the checkpoints within a task."""
    is_complete: bool
    """False if it leaves out a backbone whose size is not known."""


def footprint(spec: Spec, parts: Parts = KNOWN) -> Footprint:
    method, model = parts.choose("method", spec.method.name).facts, spec.model
    declared = parts.fact("backbone", model.backbone, "size")
    size, wide = Size(**declared or {}), model.embedding
    per_square = size.weights_per_width_squared + size.weights_per_layer_and_width_squared * model.depth
    backbone, features = (
        size.weights + per_square * model.width**2,
        size.features + size.features_per_width * model.width,
    )
    objective = parts.choose("objective", spec.objective.name).facts
    encoder = backbone + (0 if "uses_labels" in objective else (features + wide) * wide)
    predictor = 2 * wide * (model.predictor or wide) * ("has_predictor" in objective)
    has_teacher = "has_teacher" in method
    trained = _FLOAT_BYTES * (encoder + predictor + 2 * wide**2 * (has_teacher and "uses_labels" not in objective))
    state = trained + _FLOAT_BYTES * backbone * method.get("backbone_copies", 0)

    tasks, memory = spec.data.tasks + len(spec.data.append), getattr(spec.method, "memory", 0)
    stages = 1 if "needs_all_tasks" in method else tasks
    if parts.fact("backbone", model.backbone, "modality") == "tables":
        stored, thumbnails = memory * _ROW_BYTES, 0
    else:
        stored = 3 * memory * spec.data.side**2
        thumbnails = 3 * min(memory, _SHOWN_PER_TASK * tasks) * min(spec.data.side, _LARGEST_THUMBNAIL) ** 2
    versions = 1 if "needs_slot_per_task" in method else stages  # A reservoir changes throughout, with every task.
    if spec.train.checkpoints == "last":
        tensors, twice = state + _FLOAT_BYTES * encoder * has_teacher + stored, 2
    else:
        tensors, twice = (stages + 1) * state + versions * stored, 0
    moments = 1 if spec.train.optimizer == "sgd" else 2
    return Footprint(
        kept=tensors + versions * thumbnails + (stages + 1) * _BYTES_PER_TASK,
        while_training=3 * (state + moments * trained) + twice * tensors,
        is_complete=declared is not None,
    )
