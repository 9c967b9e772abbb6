"""Named starting points. What a preset leaves out keeps its default, which is mostly the EDSR paper's setting."""

from dataclasses import dataclass, field
from typing import Any

Values = dict[str, Any]


@dataclass(frozen=True)
class Preset:
    title: str
    description: str
    values: Values
    """By dotted key. A `method.` key reaches every method that has it."""
    tuning: dict[str, Values] = field(default_factory=dict)
    """Further values for one objective, one method, or one "method+objective" pair; later ones in that order win."""
    needs_gpu: bool = False
    caps: Values = field(default_factory=dict)
    """Values that thin the preset's own source. Any other source is taken whole."""


_CPU_VALUES: Values = {
    "objective.name": "simclr",
    "model.backbone": "small-cnn",
    "train.optimizer": "adamw",
    "train.weight_decay": 0.01,
    "evaluation.neighbours": 20,
}

DEMO = Preset(
    "Demo",
    "Handwritten digits that turn further with each of 5 tasks. No download; under a minute a run on a CPU.",
    _CPU_VALUES
    | {
        "data.source": "rotated-digits",
        "data.size": 16,
        "data.test_fraction": 0.3,
        "model.width": 12,
        "model.embedding": 64,
        "train.epochs": 12,
        "train.batch_size": 64,
        "train.learning_rate": 0.01,
        "augment.crop": 0.5,
        "augment.replay_crop": 0.5,
        "augment.flip": 0,
        # With milder colour changes, SimSiam and Barlow Twins learn only the ink's tint.
        "augment.hue": 0.5,
        "augment.grey": 0.5,
        "method.memory": 150,
        "method.replay_batch": 32,
    },
    {
        "edsr": {"method.selector": "entropy"},
        # These three were tuned on a validation split; docs/results.md has the values tried.
        "si": {"method.strength": 0.1},
        "der": {"method.replay_weight": 1},
        # These suit tasks of 250 samples and 48 steps.
        "moco": {"objective.momentum": 0.9, "objective.queue": 128},
        "curl": {
            "method.outliers": 32,
            "method.patience": 20,
            "method.burn_in": 3,
            "method.decoder_width": 128,
            "method.pixels": "binary",
            "train.learning_rate": 0.003,
        },
        "puridiver": {"method.memory_epochs": 30},
        "reservoir": {"method.memory_epochs": 30},
        "byol": {
            "objective.momentum": 0.9,
            "augment.jitter": 1,
            "augment.crop": 0.85,
            "model.predictor": 256,
            "train.learning_rate": 0.003,
        },
        "simsiam": {"augment.jitter": 1, "augment.crop": 0.85, "model.predictor": 256, "train.learning_rate": 0.003},
    },
)

LAPTOP = Preset(
    "Laptop",
    "A fifth of CIFAR-10 in 5 tasks, with a small network. A few minutes a run on a CPU.",
    _CPU_VALUES
    | {
        "data.source": "cifar10",
        "model.width": 24,
        "model.embedding": 128,
        "train.epochs": 20,
        "train.batch_size": 128,
        "train.learning_rate": 0.003,
        "augment.crop": 0.35,
        "augment.replay_crop": 0.35,
        "method.memory": 250,
        "method.replay_batch": 64,
    },
    {
        "edsr": {"method.selector": "entropy"},
        "si": {"method.strength": 3},
        "der": {"method.replay_weight": 2},
        "moco": {"objective.queue": 1024},
        "puridiver": {"method.memory_epochs": 50},
        "reservoir": {"method.memory_epochs": 50},
        "edsr-plus+simclr": {
            "method.replay_share": 0,
            "method.replay_ratio": 0.625,
            "method.decorrelation": 10,
            "method.settling_batches": 30,
        },
    },
    caps={"data.per_class": 1000},
)


AS_THE_AUTHORS_CODE: Values = {
    "model.init": "kaiming",
    "model.standardise": "data",
    "train.keep_momentum": True,
    "augment.replay_scaling": "cubic",
    "method.stored_views": "kept",
}


def _paper(
    title: str, source: str, tasks: int, size: int, epochs: int, memory: int, noise_k: int, knn_k: int, **tuning: Values
) -> Preset:
    return Preset(
        title,
        f"The EDSR paper's setting: {tasks} tasks, ResNet-18, {epochs} epochs each. Needs a GPU.",
        {
            "data.source": source,
            "data.tasks": tasks,
            "data.size": size,
            "model.predictor": 512,
            **AS_THE_AUTHORS_CODE,
            "train.epochs": epochs,
            "method.memory": memory,
            "evaluation.neighbours": knn_k,
        },
        {"edsr": {"method.neighbours": noise_k}, **tuning},
        needs_gpu=True,
    )


_CIFAR100_TUNING: dict[str, Values] = {"lump": {"method.alpha": 0.1}, "si": {"method.strength": 0.1}}

CURL_MNIST = Preset(
    "CURL on MNIST",
    "The CURL paper's setting: one digit a task, in black and white, for 10,000 steps each. Hours on a CPU.",
    {
        "data.source": "mnist",
        "data.tasks": 10,
        "data.size": 28,
        "method.name": "curl",
        "method.pixels": "binary",
        "method.threshold": -200,
        "model.backbone": "dense",
        "model.embedding": 128,
        "train.optimizer": "adam",
        "train.learning_rate": 0.001,
        "train.weight_decay": 0,
        "train.epochs": 167,
        "train.batch_size": 100,
        "evaluation.protocol": "all-seen",
        "evaluation.neighbours": 10,
    },
    {"pnn": {"model.backbone": "small-cnn", "evaluation.protocol": "within-task"}},
)

PAPER_TABLES = Preset(
    "Five tables",
    "The EDSR paper's five tables, one after another. Set the source to the folder that holds them.",
    {
        "data.source": "paper-tables",
        "model.backbone": "mlp",
        "model.width": 128,
        "model.embedding": 128,
        "train.epochs": 1000,
        "train.batch_size": 512,
        "train.optimizer": "adam",
        "train.learning_rate": 0.001,
        "train.weight_decay": 0,
        "method.memory": 640,
        "evaluation.neighbours": 20,
    },
    {"edsr": {"method.neighbours": 100, "method.memory_fraction": 0.01}},
)

TABLES = Preset(
    "Tables",
    "For your own tables: set the source, and how to cut it into tasks. A minute or two a run on a CPU.",
    PAPER_TABLES.values
    | {
        "objective.name": "barlow",
        "data.numbers": "quantile",
        "model.depth": 1,
        "train.epochs": 4,
        "train.batch_size": 128,
        "augment.corruption": 0.3,
        "method.replay_batch": 64,
    },
    {"edsr": {"method.selector": "entropy"}},
)

PRETRAINED = Preset(
    "Pretrained",
    "For your own images: a frozen DINOv2 with a ridge head, which cannot forget. Downloads 88 MB; trains nothing.",
    {
        "data.source": "cifar10",
        "data.size": None,
        "method.name": "frozen",
        "objective.name": "simclr",
        "model.backbone": "hf/facebook/dinov2-small",
        "model.tuning": "frozen",
        "model.frozen_statistics": True,
        "model.embedding": 128,
        # These wait for another model.tuning.
        "train.optimizer": "adamw",
        "train.epochs": 3,
        "train.batch_size": 32,
        "train.learning_rate": 0.001,
        "train.backbone_learning_rate": 0.0001,
        "train.warmup": 0.1,
        "train.schedule": "cosine",
        "train.weight_decay": 0.01,
        "augment.crop": 0.5,
        "augment.replay_crop": 0.5,
        "method.memory": 200,
        "method.replay_batch": 16,
        "evaluation.protocol": "ridge",
        "evaluation.neighbours": 20,
        "evaluation.previews": 0,
    },
    {"edsr": {"method.selector": "entropy"}},
    caps={"data.per_class": 100, "data.test_per_class": 50},
)

ADAPT = Preset(
    "Adapt",
    "The same encoder, adapted to your images by EDSR through LoRA. Training needs no labels, and is best on a GPU.",
    PRETRAINED.values | {"method.name": "edsr", "model.tuning": "lora", "train.backbone_learning_rate": 0.001},
    PRETRAINED.tuning,
    caps=PRETRAINED.caps,
)

TEXT = Preset(
    "Text",
    "For your own texts: a frozen sentence encoder with a head, which cannot forget. Downloads 91 MB; trains nothing.",
    {
        "data.source": "texts.csv",
        "data.modality": "text",
        "method.name": "frozen",
        "objective.name": "simclr",
        "model.backbone": "hf/sentence-transformers/all-MiniLM-L6-v2",
        "model.tuning": "frozen",
        "model.embedding": 128,
        # These wait for another model.tuning.
        "train.optimizer": "adamw",
        "train.epochs": 1,
        "train.batch_size": 64,
        "train.learning_rate": 0.001,
        "train.backbone_learning_rate": 0.0003,
        "train.warmup": 0.1,
        "train.schedule": "cosine",
        "train.weight_decay": 0.01,
        "method.memory": 200,
        "method.replay_batch": 16,
        "evaluation.protocol": "ridge",
        "evaluation.neighbours": 20,
        "evaluation.previews": 0,
    },
    PRETRAINED.tuning,
)

ADAPT_TEXT = Preset(
    "Adapt to text",
    "The same encoder, adapted to your texts by EDSR through LoRA. Training needs no labels, and minutes on a CPU.",
    TEXT.values | {"method.name": "edsr", "model.tuning": "lora"},
    TEXT.tuning,
)

VECTORS = Preset(
    "Vectors",
    "For embeddings that you have already, of anything: no encoder, only the head. No download; trains nothing.",
    TEXT.values | {"data.source": "vectors.npz", "data.modality": "vectors", "model.backbone": "identity"},
)

_SUPERVISED: Values = {"objective.name": "supervised", "evaluation.other_scores": False, "evaluation.previews": 0}
_PLAIN_SGD: Values = _SUPERVISED | {
    "data.tasks": 5,
    "method.name": "derpp",
    "train.momentum": 0,
    "train.weight_decay": 0,
}

SEQ_MNIST = Preset(
    "Sequential MNIST",
    "The DER paper's setting: digits in 5 tasks, seen once, with each method's own rate. Seconds a run on a CPU.",
    _PLAIN_SGD
    | {
        "data.source": "mnist",
        "data.size": 28,
        "model.backbone": "dense",
        "model.init": "xavier",
        "backbone.layers": [100, 100],
        "train.epochs": 1,
        "train.batch_size": 10,
        "train.precision": "float32",
        "augment.kind": "none",
        "method.memory": 200,
        "method.replay_batch": 10,
    },
    {
        "lwf": {"train.weight_decay": 5e-4},
        "si": {"train.learning_rate": 0.1, "method.strength": 1, "method.damping": 0.9},
        "agem": {"train.learning_rate": 0.1, "method.replay_batch": 128},
        "icarl": {"train.learning_rate": 0.1},
        "er": {"train.learning_rate": 0.01},
        "der": {"method.replay_weight": 0.2},
        "derpp": {"method.replay_batch": 128, "method.replay_weight": 0.2, "method.label_weight": 1},
        "pnn": {"model.backbone": "small-cnn"},
    },
)

SEQ_CIFAR10 = Preset(
    "Sequential CIFAR-10",
    "The DER paper's setting: 5 tasks, ResNet-18, 50 epochs each. Needs a GPU. We have not run it.",
    _PLAIN_SGD
    | {
        "data.source": "cifar10",
        "model.standardise": "data",
        "train.epochs": 50,
        "train.batch_size": 32,
        "augment.kind": "padded",
        "method.memory": 200,
        "method.replay_batch": 32,
    },
    {
        "finetune": {"train.learning_rate": 0.1},
        "er": {"train.learning_rate": 0.1},
        "icarl": {"train.learning_rate": 0.1, "train.weight_decay": 2e-5},
        "si": {"method.strength": 0.5},
        "lwf": {"method.distillation_weight": 0.5},
        "derpp": {"method.replay_weight": 0.1},
    },
    needs_gpu=True,
)

CIFAR100_B50 = Preset(
    "CIFAR-100, B50 Inc10",
    "50 classes and then tens, in the order of seed 1993; ResNet-32; 20 stored images a class. Needs a GPU. "
    "We have not run it.",
    _SUPERVISED
    | {
        "data.source": "cifar100",
        "data.tasks": 6,
        "data.first_task": 50,
        "data.order_1993": True,
        "method.name": "icarl",
        "model.backbone": "resnet32",
        "model.init": "kaiming",
        "model.standardise": "data",
        "train.batch_size": 128,
        "train.learning_rate": 0.1,
        "train.epochs": 170,
        "train.milestones": [80, 120],
        "train.weight_decay": 2e-4,
        "train.first_epochs": 200,
        "train.first_milestones": [60, 120, 170],
        "train.first_weight_decay": 5e-4,
        "augment.kind": "padded",
        "method.memory": 2000,
        "method.memory_per_class": 20,
        "method.replay_batch": 128,
    },
    {
        # Its paper's recipe. A mean of binary cross-entropies has far smaller gradients than one cross-entropy.
        "icarl": dict.fromkeys(("train.first_epochs", "train.first_milestones", "train.first_weight_decay"))
        | {
            "train.learning_rate": 2,
            "train.epochs": 70,
            "train.milestones": [49, 63],
            "train.milestone_factor": 0.2,
            "train.weight_decay": 1e-5,
        }
    },
    needs_gpu=True,
)

RANPAC = Preset(
    "RanPAC",
    "ViT-B/16 on CIFAR-100 in 10 tasks: adapters learn the first, and then a widened ridge head all. Also has the "
    "setting of L2P. Downloads 346 MB, and is best on a GPU. We have run it only cut down.",
    {
        "data.source": "cifar100",
        "data.tasks": 10,
        "data.size": None,
        "method.name": "frozen",
        "objective.name": "supervised",
        "objective.classifier": "cosine",
        "model.backbone": "hf/google/vit-base-patch16-224",
        "model.tuning": "lora",
        "train.epochs": 20,
        "train.batch_size": 48,
        "train.learning_rate": 0.01,
        "train.schedule": "cosine",
        "augment.crop": 0.05,
        "augment.jitter": 0,
        "augment.grey": 0,
        "augment.blur": 0,
        "evaluation.protocol": "ridge",
        "evaluation.neighbours": 20,
        "evaluation.previews": 0,
        "score.widen": 10_000,
    },
    {
        "l2p": {
            "evaluation.protocol": "class-il",  # A head would score the frozen features, which no prompt touches.
            "objective.classifier": "linear",
            "train.optimizer": "adam",
            "train.epochs": 5,
            "train.batch_size": 16,
            "train.learning_rate": 0.03 * 16 / 256,
            "train.schedule": "constant",
            "train.weight_decay": 0,
        }
    },
)

PRESETS = {
    "demo": DEMO,
    "laptop": LAPTOP,
    "pretrained": PRETRAINED,
    "adapt": ADAPT,
    "tables": TABLES,
    "text": TEXT,
    "adapt-text": ADAPT_TEXT,
    "vectors": VECTORS,
    "paper-cifar10": _paper("CIFAR-10", "cifar10", 5, 32, 200, 256, 100, 200),
    "paper-cifar100": _paper("CIFAR-100", "cifar100", 20, 32, 200, 640, 10, 20, **_CIFAR100_TUNING),
    "paper-cifar100-10": _paper("CIFAR-100, 10 tasks", "cifar100", 10, 32, 300, 320, 10, 20, **_CIFAR100_TUNING),
    "paper-tiny-imagenet": _paper("Tiny-ImageNet", "tiny-imagenet", 20, 64, 300, 640, 10, 200),
    "paper-domainnet": _paper("DomainNet-real", "domainnet-real", 15, 64, 150, 960, 10, 200),
    "paper-tables": PAPER_TABLES,
    "curl-mnist": CURL_MNIST,
    "seq-mnist": SEQ_MNIST,
    "seq-cifar10": SEQ_CIFAR10,
    "cifar100-b50-inc10": CIFAR100_B50,
    "ranpac": RANPAC,
}
