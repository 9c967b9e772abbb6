"""Options of the network, the optimiser, the views and the scores."""

from typing import Annotated, Literal

from pydantic import Field

from retentia.shared.parts.options import STEERED, Options, names_a

LARGEST_UNBLURRED = 32
Milestones = Annotated[list[Annotated[int, Field(ge=1)]], Field(max_length=100)]
OF_THE_FIRST_TASK = ("epochs", "learning_rate", "milestones", "weight_decay")
"""The options of training that have a `first_` beside them."""


class ModelOptions(Options):
    backbone: str = Field("resnet18", max_length=1000, pattern=r"^[^\x00]+$", json_schema_extra=names_a("backbone"))
    """small-cnn, resnet18 or resnet32 for images, mlp for tables, or a plug-in's. Pretrained: hf/OWNER/NAME,
    timm/NAME, torchvision/NAME, run/ID for an earlier run's encoder, or a path such as ./weights. For text, hf/ or a
    path."""
    tuning: Literal["full", "last", "lora", "frozen"] = "full"
    """What is trained of the backbone: all of it, its last blocks, low-rank adapters beside its layers, or nothing.
    With frozen only the scores' heads learn, and any method but frozen and l2p is refused."""
    blocks: int = Field(2, ge=1, le=100)
    """How many blocks last trains."""
    rank: int = Field(8, ge=1, le=256)
    """The rank of lora's adapters."""
    frozen_statistics: bool = False
    """Keeps the statistics of the backbone's BatchNorm layers as they are. Those before the last blocks always stay."""
    init: Literal["uniform", "kaiming", "xavier"] = "uniform"
    """How new weights start: as torch's do; convolutions Kaiming-normal by fan-out, as most papers' do, which under
    BatchNorm makes the early steps smaller; or the encoder's linear layers Xavier-uniform, with zero biases."""
    standardise: Literal["imagenet", "data"] = "imagenet"
    """Whose mean and deviation of each colour small-cnn and the ResNets take out of their input."""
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
    milestones: Milestones = Field([])
    """After each of these epochs of a task, the rates are multiplied by milestone_factor."""
    milestone_factor: float = Field(0.1, gt=0, le=1)
    """What is left of the rates at each milestone."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """For sgd and lars."""
    keep_momentum: bool = False
    """For the same two: carries the momentum from each task into the next, as the papers' code does."""
    trust: float = Field(0.02, gt=0, le=1)
    """For lars: each layer's gradient is scaled to this share of its weights' length."""
    weight_decay: float = Field(5e-4, ge=0, le=10)
    """Pulls every weight towards zero."""
    first_epochs: int | None = Field(None, ge=1, le=100_000)
    """The first task's own epochs. Empty means the same as the others', here and in the next three."""
    first_learning_rate: float | None = Field(None, gt=0, le=1e30)
    """The first task's own rate."""
    first_milestones: Milestones | None = None
    """The first task's own milestones."""
    first_weight_decay: float | None = Field(None, ge=0, le=10)
    """The first task's own weight decay."""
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

    def of_stage(self, index: int) -> "TrainOptions":
        """The options that hold in that stage, counted from 0."""
        own = {name: getattr(self, f"first_{name}") for name in OF_THE_FIRST_TASK if not index}
        return self.model_copy(update={name: value for name, value in own.items() if value is not None})


class AugmentOptions(Options):
    kind: Literal["full", "padded", "none"] = "full"
    """Images: a resized crop, a flip and changes of colour; a crop from the image with a black margin of an eighth of
    its side, and a flip, as supervised papers have it; or the image as it is."""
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
    """The headline score: kNN among a task's own samples, as in the papers; kNN among all tasks seen; a head over all
    classes seen: a linear probe, class means, ridge, or the supervised classifier; or a supervised method's own
    answers, by class-il, which is then the default, or task-il."""
    other_scores: bool = True
    """Also records both kNN scores, with their floor on the raw inputs, and a pretrained encoder's heads. With many
    samples and a small network, those take longer than training does."""
    neighbours: int = Field(200, ge=1, le=10_000)
    """How many training samples vote on a test sample's class."""
    previews: int = Field(3, ge=0, le=20)
    """How often during a task to show provisional scores, from a subsample."""
    stop_below: list[float] = Field([], max_length=100, json_schema_extra=STEERED)
    """For each task, the average score under which the run ends there. Tuning sets it, to stop a poor trial."""
