"""Options of the network, the optimiser, the views and the scores."""

from typing import Literal

from pydantic import Field

from retentia.shared.parts.options import STEERED, Options, names_a

LARGEST_UNBLURRED = 32


class ModelOptions(Options):
    backbone: str = Field("resnet18", max_length=1000, pattern=r"^[^\x00]+$", json_schema_extra=names_a("backbone"))
    """small-cnn or resnet18 for images, mlp for tables, or a plug-in's. Pretrained: hf/OWNER/NAME, timm/NAME,
    torchvision/NAME, run/ID for an earlier run's encoder, or a path such as ./weights. For text, hf/ or a path."""
    tuning: Literal["full", "last", "lora", "frozen"] = "full"
    """What is trained of the backbone: all of it, its last blocks, low-rank adapters beside its layers, or nothing.
    With frozen only the scores' heads learn, and any method but frozen is refused."""
    blocks: int = Field(2, ge=1, le=100)
    """How many blocks last trains."""
    rank: int = Field(8, ge=1, le=256)
    """The rank of lora's adapters."""
    frozen_statistics: bool = False
    """Keeps the statistics of the backbone's BatchNorm layers as they are. Those before the last blocks always stay."""
    init: Literal["uniform", "kaiming"] = "uniform"
    """How the convolutions of small-cnn and resnet18 start: as torch's do, or Kaiming-normal by fan-out, as the
    papers' do. Those are larger, which under BatchNorm makes the early steps smaller."""
    standardise: Literal["imagenet", "data"] = "imagenet"
    """Whose mean and deviation of each colour the same two networks take out of their input."""
    width: int = Field(24, ge=1, le=4096)
    """The channels of small-cnn's first layer, or the units of each layer of mlp."""
    depth: int = Field(4, ge=1, le=32)
    """The layers of mlp that all tables share, after each table's own."""
    embedding: int = Field(2048, ge=2, le=16_384)
    """The width of the projector, and of the heads that follow it."""
    predictor: int | None = Field(None, ge=1, le=16_384)
    """The hidden width of the predictor of SimSiam and BYOL. Empty means the embedding's."""


class TrainOptions(Options):
    epochs: int = Field(200, ge=1, le=100_000)
    """Passes over each task."""
    online: bool = False
    """Shows each sample exactly once, whatever the epochs."""
    batch_size: int = Field(256, ge=2, le=65_536)
    """Samples in a step, or the whole task if it is smaller."""
    optimizer: Literal["sgd", "adam", "adamw", "lars"] = "sgd"
    """Starts afresh with each task, but for keep_momentum. lars wants rates of about 0.1 to 1."""
    learning_rate: float = Field(0.03, gt=0, le=1e30)
    """The rate at the start of each task."""
    backbone_learning_rate: float | None = Field(None, gt=0, le=1e30)
    """The same for the backbone, where it should move less than the heads. Empty means the same rate."""
    warmup: float = Field(0, ge=0, le=1)
    """The share of each task's steps over which the rates rise from zero."""
    schedule: Literal["constant", "cosine"] = "constant"
    """Whether the rate stays, or falls to zero over each task."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """For sgd and lars."""
    keep_momentum: bool = False
    """For the same two: carries the momentum from each task into the next, as the papers' code does."""
    trust: float = Field(0.02, gt=0, le=1)
    """For lars: each layer's gradient is scaled to this share of its weights' length."""
    weight_decay: float = Field(5e-4, ge=0, le=10)
    """Pulls every weight towards zero."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """auto takes CUDA, then Apple's MPS, then the CPU."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto takes bfloat16 only where the hardware has it."""
    compile: Literal["auto", "on", "off"] = "auto"
    """Whether to use torch.compile. auto does for long runs on CUDA. A compiler that fails costs only speed."""
    deterministic: bool = False
    """On a GPU, uses only kernels that always give the same numbers, which is slower. A CPU's always do."""
    checkpoints: Literal["all", "last"] = "all"
    """last saves disk, by keeping only the latest task's checkpoint. The run can then be forked only there, and its
    analyses show only that encoder and the untrained one. Its scores all stay."""

    @property
    def carries_momentum(self) -> bool:
        return self.keep_momentum and self.optimizer in ("sgd", "lars")


class AugmentOptions(Options):
    crop: float = Field(0.2, gt=0, le=1)
    """The smallest share of an image's area that a view shows."""
    replay_crop: float = Field(0.08, gt=0, le=1)
    """The same, for the single view of a replayed image."""
    replay_scaling: Literal["linear", "cubic"] = "linear"
    """How that crop is stretched."""
    flip: float = Field(0.5, ge=0, le=1)
    """The chance of a mirror image."""
    jitter: float = Field(0.8, ge=0, le=1)
    """The chance that a view's colours are changed."""
    jitter_strength: float = Field(0.4, ge=0, le=1)
    """How far brightness, contrast and saturation may change."""
    hue: float = Field(0.1, ge=0, le=0.5)
    """How far the hue may turn, as a share of the colour wheel."""
    grey: float = Field(0.2, ge=0, le=1)
    """The chance of a grey view."""
    blur: float = Field(0.5, ge=0, le=1)
    """The chance of a blurred view, for images above 32 pixels."""
    corruption: float = Field(0.6, ge=0, le=1)
    """Tables: the chance that a cell is replaced by another row's."""
    masking: float = Field(0.1, ge=0, le=1)
    """Text: the chance that a word, or a piece of a rare one, is masked. Other arrays: that a value is set to 0."""


class EvaluationOptions(Options):
    protocol: str = Field("within-task", json_schema_extra=names_a("score"))
    """The headline score: kNN among a task's own samples, as in the papers; kNN among all tasks seen; or a head over
    all classes seen: a linear probe, class means, ridge, or the supervised classifier. Both kNN scores are recorded
    wherever they are defined."""
    neighbours: int = Field(200, ge=1, le=10_000)
    """How many training samples vote on a test sample's class."""
    previews: int = Field(3, ge=0, le=20)
    """How often during a task to show provisional scores, from a subsample."""
    stop_below: list[float] = Field([], max_length=100, json_schema_extra=STEERED)
    """For each task, the average score under which the run ends there. Tuning sets it, to stop a poor trial."""
