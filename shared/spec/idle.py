"""Options that a run has, and that its other options leave with nothing to do."""

from collections.abc import Iterable, Iterator

from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import BUILT_IN, KNOWN, Parts
from retentia.shared.spec.model import Spec
from retentia.shared.spec.rules import modality_of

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
    yield train.online or method == "puridiver", ["train.epochs"], "each sample is shown once"
    is_turned = spec.data.scenario == "rotation" or "rotated-digits" in spec.data.sources
    yield not is_turned and not parts.plugins_among(spec.part_names()), ["data.rotation"], "no image is rotated"
    is_table = modality_of(spec, parts) == "tables"
    yield is_table, [key for key in under("augment.") if key != "augment.corruption"], "it is for images"
    yield not is_table, ["augment.corruption"], "it is for tables"
    if backbone := BUILT_IN.find("backbone", model.backbone):
        yield backbone.name != "mlp", ["model.depth"], "it is for mlp"
        is_convolutional = backbone.name in ("small-cnn", "resnet18")
        yield not is_convolutional, ["model.init", "model.standardise"], "it is for small-cnn and resnet18"
    if objective := BUILT_IN.find("objective", spec.objective.name):
        yield "has_predictor" not in objective.facts, ["model.predictor"], f"{objective.name} has no predictor"
    yield method == "edsr" and flat["method.replay_loss"] != "noisy", ["method.neighbours"], "the replay has no noise"
    yield method == "curl", under("objective.", "augment."), "curl uses neither the objective nor any views"
    frozen = "a frozen encoder is not trained, as the adapt preset's is"
    yield model.tuning == "frozen", under("train.", "objective."), frozen
