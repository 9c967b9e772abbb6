"""How much disk and memory a run will take, worked out from its spec and from what its parts declare."""

from dataclasses import dataclass

from retentia.shared.data.dataset import Outline
from retentia.shared.data.images.large import LARGEST_IN_MEMORY
from retentia.shared.data.limits import MAX_ARRAY_BYTES
from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import modality_of

_FLOAT_BYTES = 4
_BYTES_PER_TASK = 20_000  # The record, the names of the tensors, and the small ones.
_ROW_BYTES = 200
_LARGEST_LAYER = 100 * 10**9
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
    backbone = size.weights + per_square * model.width**2
    features = size.features + size.features_per_width * model.width
    objective = parts.choose("objective", spec.objective.name).facts
    encoder = backbone + (0 if "uses_labels" in objective else (features + wide) * wide)
    predictor = 2 * wide * (model.predictor or wide) * ("has_predictor" in objective)
    has_teacher = "has_teacher" in method
    trained = _FLOAT_BYTES * (encoder + predictor + 2 * wide**2 * (has_teacher and "uses_labels" not in objective))
    state = trained + _FLOAT_BYTES * (
        backbone * method.get("backbone_copies", 0) + encoder * ("has_average" in objective)
    )
    state += trained * spec.train.carries_momentum

    tasks, memory = spec.data.all_tasks, getattr(spec.method, "memory", 0)
    stages = 1 if "needs_all_tasks" in method else tasks
    if modality_of(spec, parts) != "images":
        stored, thumbnails = memory * _ROW_BYTES, 0
    else:
        stored = 3 * memory * spec.data.side**2
        thumbnails = 3 * min(memory, _SHOWN_PER_TASK * tasks) * min(spec.data.side, _LARGEST_THUMBNAIL) ** 2
    versions = 1 if "needs_slot_per_task" in method else stages  # A reservoir changes throughout, with every task.
    if spec.train.checkpoints == "last":
        tensors, twice = state + _FLOAT_BYTES * encoder * has_teacher + stored, 2
    else:
        tensors, twice = (stages + 1) * state + versions * stored, 0
    moments = 2 if spec.train.optimizer in ("adam", "adamw") else 1
    return Footprint(
        kept=tensors + versions * thumbnails + (stages + 1) * _BYTES_PER_TASK,
        while_training=3 * (state + moments * trained) + twice * tensors,
        is_complete=declared is not None,
    )


def check_can_fit(spec: Spec, source: Outline, parts: Parts = KNOWN) -> None:
    """Refuses only what no machine could hold. A run that is merely too large for its own fails with advice."""
    if modality_of(spec, parts) != "images" or not spec.data.size:
        return
    pixels, batch = spec.data.size**2, min(spec.train.batch_size, source.samples or spec.train.batch_size)
    if (
        source.is_in_memory
        and spec.data.size <= LARGEST_IN_MEMORY
        and 3 * pixels * (source.samples or 0) > MAX_ARRAY_BYTES
    ):
        raise InputError(
            "data.size",
            f"{source.samples:,} images of this size are more than the {MAX_ARRAY_BYTES / 1e9:.0f} GB that arrays "
            "may take. Use a smaller size, or a folder of images.",
        )
    channels = spec.model.width if parts.fact("backbone", spec.model.backbone, "is_chain") else 3
    if (needed := 2 * batch * pixels * channels * _FLOAT_BYTES) > _LARGEST_LAYER and spec.model.tuning != "frozen":
        raise InputError(
            "train.batch_size",
            f"one layer's output for a batch would take {needed / 1e9:,.0f} GB. Lower it, data.size or model.width.",
        )
