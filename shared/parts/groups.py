"""The groups of options that parts share. A part's own options are in its own file."""

from pydantic import Field

from retentia.shared.parts.options import MAX_COUNT, STEERED, Options, names_a


class MethodOptions(Options):
    name: str = ""


class MemoryOptions(MethodOptions):
    """A method with these options gets a `memory` of that capacity."""

    memory: int = Field(256, ge=1, le=MAX_COUNT)
    """How many samples may be stored, over all tasks."""


class ReplayOptions(MemoryOptions):
    """The options of a method with a `memory`, of which each step replays some."""

    replay_batch: int = Field(256, ge=1, le=65_536)
    """How many stored samples are replayed at each step, or all of them if fewer are stored."""


class DistillationOptions(MethodOptions):
    distillation_weight: float = Field(1, ge=0, le=1000)
    """How strongly the encoder is held to what the previous task left."""


class MemoryEdit(Options):
    """What the user did to the memory at the end of one task. Samples go by their index in the result."""

    after_task: int = Field(ge=1)
    """Counted from 1."""
    remove: list[int] = Field([])
    """Stored samples to forget."""
    pin: list[int] = Field([])
    """Samples of that task to store, ahead of the selector's picks."""


class SelectionOptions(MemoryOptions):
    selector: str = Field("pca", json_schema_extra=names_a("selector"))
    """How each task's share of the memory is chosen. pca is the paper's; entropy maximises what the paper set out to;
    the others are its baselines."""
    memory_fraction: float | None = Field(None, gt=0, le=1)
    """Stores this share of each task, within the task's part of the memory. Empty fills that part."""
    curate: bool = False
    """Waits at the end of each task, for you to remove stored samples or pin others."""
    edits: list[MemoryEdit] = Field([], json_schema_extra=STEERED)
    """What was removed and pinned."""


class ObjectiveOptions(Options):
    name: str = ""


class BaseAnalysisOptions(Options):
    kind: str = ""


BASE_OF_KIND: dict[str, type[Options]] = {
    "method": MethodOptions,
    "objective": ObjectiveOptions,
    "analysis": BaseAnalysisOptions,
}
GROUPS: dict[str, type[Options]] = {
    group.__name__: group for group in (DistillationOptions, ReplayOptions, SelectionOptions, MemoryOptions)
}
"""Each comes before those that it extends."""
