"""The options of each method. A model that joins `AnyMethodOptions` appears in the form by itself."""

from typing import ClassVar, Literal

from pydantic import Field

from retentia.shared.spec.base import MAX_COUNT, STEERED, Options

SelectorName = Literal["pca", "entropy", "random", "distant", "kmeans", "minvar"]


class MethodOptions(Options):
    """The class variables say what a method needs, so that an impossible run is refused before it starts."""

    needs_two_views: ClassVar[bool] = False
    needs_common_columns: ClassVar[bool] = False
    needs_task_identity: ClassVar[bool] = False
    needs_own_backbone: ClassVar[bool] = False
    needs_own_past: ClassVar[bool] = False
    """It cannot take over from another method at a fork."""


class MemoryOptions(MethodOptions):
    memory: int = Field(256, ge=1, le=MAX_COUNT)
    """How many samples may be stored, over all tasks."""


class ReplayOptions(MemoryOptions):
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
    selector: SelectorName = "pca"
    """How each task's share of the memory is chosen. pca is the paper's; entropy maximises what the paper set out to;
    the others are its baselines."""
    memory_fraction: float | None = Field(None, gt=0, le=1)
    """Stores this share of each task, within the task's part of the memory. Empty fills that part."""
    curate: bool = False
    """Waits at the end of each task, for you to remove stored samples or pin others."""
    edits: list[MemoryEdit] = Field([], json_schema_extra=STEERED)
    """What was removed and pinned."""


class FinetuneOptions(MethodOptions, title="Finetune"):
    """Trains on each task in turn and does nothing against forgetting."""

    name: Literal["finetune"] = "finetune"


class CaSSLeOptions(DistillationOptions, title="CaSSLe"):
    """Keeps the previous encoder's embeddings predictable from the new ones."""

    name: Literal["cassle"] = "cassle"


class EDSROptions(DistillationOptions, ReplayOptions, SelectionOptions, title="EDSR"):
    """CaSSLe, plus noisy replay of a memory chosen for its entropy."""

    name: Literal["edsr"] = "edsr"
    neighbours: int = Field(10, ge=0, le=10_000)
    """How many nearest neighbours set a stored sample's noise radius; 0 means no noise."""
    replay_loss: Literal["noisy", "distil", "objective"] = "noisy"
    """Distils towards a noisy target, or a clean one, or puts stored samples through the objective itself."""
    replay_sampling: Literal["uniform", "similar"] = "uniform"
    """Replays at random, or the stored samples nearest to the current batch."""
    replay_weight: float = Field(0.5, ge=0, le=1000)
    """The weight of the replay loss."""


class LUMPOptions(MemoryOptions, title="LUMP"):
    """Mixes each new sample with one from a reservoir."""

    needs_common_columns = True
    name: Literal["lump"] = "lump"
    alpha: float = Field(0.4, ge=0.001, le=100)
    """The mixing share is drawn from Beta(alpha, alpha); smaller values mix less."""


class MultitaskOptions(MethodOptions, title="Multitask"):
    """Trains on all tasks at once: the upper reference."""

    needs_own_past = True

    name: Literal["multitask"] = "multitask"


class FrozenOptions(MethodOptions, title="Frozen"):
    """Stops after the first task: was going on worth it?"""

    name: Literal["frozen"] = "frozen"


class SIOptions(MethodOptions, title="SI"):
    """Slows the weights that mattered to earlier tasks."""

    needs_own_past = True

    name: Literal["si"] = "si"
    strength: float = Field(100, ge=0, le=1e9)
    """The weight of the penalty, c in the paper."""
    damping: float = Field(1, ge=1e-9, le=1000)
    """Bounds the importance of weights that hardly moved, ξ in the paper."""


class DEROptions(ReplayOptions, title="DER"):
    """Holds stored samples to the outputs that they had when stored."""

    name: Literal["der"] = "der"
    replay_weight: float = Field(0.3, ge=0, le=1000)
    """The weight of the replay loss."""


class AGEMOptions(ReplayOptions, title="A-GEM"):
    """Removes the part of each gradient that would hurt the memory."""

    name: Literal["agem"] = "agem"


class GSSOptions(ReplayOptions, title="GSS"):
    """Replays the samples whose gradients differ most from each other."""

    name: Literal["gss"] = "gss"
    group: int = Field(8, ge=2, le=1024)
    """How many samples share one gradient, under objectives that are defined only on a batch."""
    comparisons: int = Field(3, ge=1, le=100)
    """How many of the memory's gradients a new one is compared with."""


class PNNOptions(MethodOptions, title="PNN"):
    """Grows a new network for each task. Needs the task's identity."""

    needs_task_identity = True
    needs_own_backbone = True
    needs_own_past = True
    name: Literal["pnn"] = "pnn"


class PFROptions(DistillationOptions, title="PFR"):
    """Like CaSSLe, on the backbone's features."""

    name: Literal["pfr"] = "pfr"


class PNROptions(DistillationOptions, title="PNR"):
    """CaSSLe, plus a push away from the previous encoder's other view."""

    needs_two_views = True
    name: Literal["pnr"] = "pnr"
    repulsion: float | None = Field(None, ge=0, le=1000)
    """The weight of the push. Empty means 1 for Barlow Twins and 0.5 for SimSiam; SimCLR uses negatives instead."""


class EDSRPlusOptions(SelectionOptions, title="EDSR+"):
    """Mixes new samples with EDSR's selected memory, and learns both parts of each mix."""

    needs_common_columns = True

    name: Literal["edsr-plus"] = "edsr-plus"
    selector: SelectorName = "entropy"
    """How each task's share of the memory is chosen."""
    replay_share: float = Field(0.25, ge=0, le=0.9)
    """The share of each batch that stored samples take over."""
    alpha: float = Field(1, ge=0.001, le=100)
    """The mixing share is drawn from Beta(alpha, alpha); smaller values mix less."""
    veil: float = Field(0.4, ge=0, le=0.5)
    """The second view shows up to this much of another sample, which the encoder must learn to ignore."""


# The page gives out colours in this order, so add new methods at the end.
AnyMethodOptions = (
    FinetuneOptions
    | CaSSLeOptions
    | EDSROptions
    | LUMPOptions
    | MultitaskOptions
    | FrozenOptions
    | SIOptions
    | DEROptions
    | AGEMOptions
    | GSSOptions
    | PNNOptions
    | PFROptions
    | PNROptions
    | EDSRPlusOptions
)
