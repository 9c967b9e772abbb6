"""Options that a run has, and that its other options leave with nothing to do."""

from collections.abc import Iterable, Iterator
from typing import Any

from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import BUILT_IN, KNOWN, Parts
from retentia.shared.spec.data import MAX_SIZE
from retentia.shared.spec.model import Spec
from retentia.shared.spec.rules import modality_of, trains_nothing
from retentia.shared.spec.training import LARGEST_UNBLURRED

_NOT_OF_TRAINING = ("train.batch_size", "train.device", "train.precision", "train.deterministic", "train.checkpoints")


def idle_options(spec: Spec, parts: Parts = KNOWN) -> dict[str, str]:
    """By dotted key, why each such option does nothing. A plug-in's part may read any option, and so rules out none."""
    return {key: reason for is_idle, keys, reason in _rules(spec, parts) if is_idle for key in keys}


def check_effective(keys: Iterable[str], specs: list[Spec], parts: Parts = KNOWN) -> None:
    """Refuses a key that does nothing in any of the runs that have it, since the result would seem to depend on it."""
    left = dict.fromkeys(keys, "")
    for spec in specs:
        flat, idle = spec.flat(), idle_options(spec, parts)
        left = {key: idle.get(key, why) for key, why in left.items() if key in idle or key not in flat}
        if not left:
            return
    for key, why in ((key, why) for key, why in left.items() if why):
        raise InputError(key, f"does nothing here, since {why}. Remove it.")


def _rules(spec: Spec, parts: Parts) -> Iterator[tuple[bool, list[str], str]]:
    model, train, method, flat = spec.model, spec.train, spec.method.name, spec.flat()

    def under(*groups: str) -> list[str]:
        return [key for key in flat if key.startswith(groups) and key not in _NOT_OF_TRAINING]

    yield model.tuning != "last", ["model.blocks"], "model.tuning is not last"
    yield model.tuning != "lora", ["model.rank"], "model.tuning is not lora"
    yield train.optimizer != "lars", ["train.trust"], "train.optimizer is not lars"
    yield "adam" in train.optimizer, ["train.momentum", "train.keep_momentum"], f"{train.optimizer} has its own"
    is_online = train.online or method in ("puridiver", "reservoir")
    yield is_online, ["train.epochs", "train.first_epochs"], "each sample is shown once"
    yield not (train.milestones or train.first_milestones), ["train.milestone_factor"], "there are no milestones"
    is_turned = spec.data.scenario == "rotation" or "rotated-digits" in spec.data.sources
    yield not is_turned and not parts.plugins_among(spec.part_names()), ["data.rotation"], "no image is rotated"
    modalities = {name: part.facts["options_read"] for name, part in BUILT_IN.of("modality").items()}
    own = modalities.get(modality_of(spec, parts) or "")
    for name, keys in modalities.items() if own else []:
        yield True, [key for key in keys if key not in (own or [])], f"it is for {name}"
    kind, used = spec.augment.kind, ["augment.kind", *["augment.flip"] * (spec.augment.kind == "padded")]
    unused = [key for key in modalities["images"] if key.startswith("augment.") and key not in used]
    yield kind != "full", unused, f"augment.kind is {kind}"
    is_by_class = spec.data.scenario == "class" or (
        spec.data.scenario == "auto"
        and not (spec.data.source == "rotated-digits" or spec.data.task_column or spec.data.time_column)
    )
    yield (
        not is_by_class,
        ["data.class_seed", "data.order_1993", "data.shuffle_classes"],
        "the tasks are not made of classes",
    )
    yield (spec.data.size or MAX_SIZE) <= LARGEST_UNBLURRED, ["augment.blur"], "images this small are not blurred"
    yield not spec.augment.jitter, ["augment.jitter_strength", "augment.hue"], "augment.jitter is 0"
    if backbone := BUILT_IN.find("backbone", model.backbone):
        yield backbone.name != "mlp", ["model.depth"], "it is for mlp"
        yield not backbone.facts.get("size", {}).get("features_per_width"), ["model.width"], "this backbone has its own"
        yield backbone.name in ("mlp", "dense"), ["model.frozen_statistics"], f"{backbone.name} has no BatchNorm"
        is_convolutional = backbone.name in ("small-cnn", "resnet18", "resnet32")
        for_those = ["model.standardise", *["model.init"] * (model.init == "kaiming")]
        yield not is_convolutional, for_those, "it is for small-cnn, resnet18 and resnet32"
    if objective := BUILT_IN.find("objective", spec.objective.name):
        yield "has_predictor" not in objective.facts, ["model.predictor"], f"{objective.name} has no predictor"
    if built_in := BUILT_IN.find("method", method):
        has_heads = spec.objective.name != "supervised" or (
            "has_teacher" in built_in.facts and method not in ("lwf", "icarl")
        )
        yield not has_heads, ["model.embedding"], "the supervised objective has one output for each class"
        yield not _has_replay_view(flat), under("augment.replay_"), f"{method} makes no such view"
    is_contrastive = spec.objective.name == "simclr"
    yield method == "pnr" and is_contrastive, ["method.repulsion"], "SimCLR uses negatives instead"
    yield method == "edsr" and flat["method.replay_loss"] != "noisy", ["method.neighbours"], "the replay has no noise"
    heads = ["model.embedding", "model.predictor"]
    yield method == "curl", [*under("objective.", "augment."), *heads], "curl uses neither the objective nor any views"
    frozen = "a frozen encoder is not trained, as the adapt preset's is"
    of_training = [*under("train.", "objective."), *heads, "model.frozen_statistics", "evaluation.previews"]
    yield trains_nothing(flat, parts), of_training, frozen


def _has_replay_view(flat: dict[str, Any]) -> bool:
    """Whether a built-in method may replay the single view of `Method.replay_view`, and not only the training views."""
    return "method.memory" in flat and not (
        flat["method.name"] in ("er", "agem", "gss", "osiris", "edsr-plus", "er-ace", "icarl", "reservoir")
        or flat.get("method.replay_loss") == "objective"
        or flat.get("method.stored_views") == "fresh"
    )
