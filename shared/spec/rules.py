"""Combinations of options that make no sense, each with its reason. The parts themselves say what they need."""

from collections.abc import Mapping
from typing import Any

from retentia.shared.errors import InputError, Remedy
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.spec.model import Spec


def check_combination(spec: Spec, parts: Parts = KNOWN) -> None:
    """Refuses the combinations that are wrong whatever the data."""
    method, objective = spec.method.name, spec.objective.name
    needs, flat, protocol = parts.choose("method", method).facts, spec.flat(), spec.evaluation.protocol
    if trains_nothing(flat, parts) and method != "frozen" and spec.format > 1:
        raise frozen_error(method)
    if "needs_frozen_backbone" in needs and not is_pretrained(spec, parts):
        raise InputError("model.backbone", f"{method} needs a pretrained one, such as hf/google/vit-base-patch16-224.")
    if "needs_frozen_backbone" in needs and spec.model.tuning != "frozen":
        raise InputError("model.tuning", f"{method} leaves the backbone as it is. Use frozen.")
    if needs.get("needs_objective", objective) != objective:
        raise InputError("objective.name", f"{method} works only with {needs['needs_objective']}. Use that.")
    if parts.fact("score", protocol, "needs_classifier") and not trains_classifier(flat, parts):
        raise InputError(
            "evaluation.protocol",
            f"{protocol} scores the output layer that the supervised objective trains, and this run trains none. "
            "Use that objective, or linear.",
        )
    if "needs_fresh_backbone" in needs and is_pretrained(spec, parts):
        raise InputError(
            "model.backbone", f"{method} learns its encoder from the start. Use one that is not pretrained."
        )
    if "needs_two_views" in needs and parts.fact("objective", objective, "views") < 2:
        raise InputError(
            "objective.name", f"{method} needs two views and {objective} has one. Use another objective or method."
        )
    if "needs_task_identity" in needs and parts.fact("score", protocol, "pools_tasks"):
        raise InputError(
            "evaluation.protocol", f"{method} must be told each sample's task, so use within-task or another method."
        )
    if "needs_own_backbone" in needs and not parts.fact("backbone", spec.model.backbone, "is_chain"):
        raise InputError(
            "model.backbone",
            f"{method} links the layers of its networks, which a pretrained or outside backbone does not expose. "
            f"Use {', '.join(name for name, part in parts.of('backbone').items() if 'is_chain' in part.facts)}.",
        )
    if (stated := spec.data.modality) and stated not in modalities_of(spec.model.backbone, parts):
        raise InputError(
            "model.backbone",
            f"{spec.model.backbone} is for {' or '.join(modalities_of(spec.model.backbone, parts))}, and data.modality "
            f"is {stated}. Use another backbone or preset.",
        )
    if spec.data.size is None and not is_pretrained(spec, parts) and modality_of(spec, parts) == "images":
        raise InputError("data.size", f"{spec.model.backbone} has no size of its own. Give one, such as 32.")
    if spec.data.tasks is None and parts.find("source", spec.data.source):
        raise InputError("data.tasks", f"{spec.data.source} has no number of tasks of its own. Give one, such as 5.")
    tasks, memory = spec.data.all_tasks, getattr(spec.method, "memory", 0)
    if "needs_slot_per_task" in needs and memory < tasks:
        raise InputError("method.memory", f"{memory} leaves no slot for each of {tasks} tasks. Use {tasks} or more.")
    if spec.data.task_column and spec.data.time_column:
        raise InputError("data.time_column", "data.task_column already makes the tasks. Remove one of the two.")
    orders = [f"data.{name}" for name in ("class_order", "class_seed", "order_1993", "shuffle_classes")]
    if len(given := [key for key in orders if flat[key] is not None and flat[key] is not False]) > 1:
        raise InputError(given[1], f"{given[0]} already gives the order. Remove one of the two.")


def trains_nothing(options: Mapping[str, Any], parts: Parts = KNOWN) -> bool:
    """Whether a run with these dotted options leaves its backbone frozen, and has nothing to train beside it."""
    is_frozen = options["model.tuning"] == "frozen"
    return is_frozen and not parts.fact("method", str(options["method.name"]), "needs_frozen_backbone")


def trains_classifier(options: Mapping[str, Any], parts: Parts = KNOWN) -> bool:
    """Whether such a run is supervised, and so has answers of its own."""
    uses_labels = parts.fact("objective", str(options["objective.name"]), "uses_labels")
    generates = parts.fact("method", str(options["method.name"]), "generates")
    return bool(uses_labels) and not generates and not trains_nothing(options, parts)


def answers_by_head(options: Mapping[str, Any], parts: Parts = KNOWN) -> bool:
    """Whether such a run's answers are those of its score's head, which is all that learns after the first task."""
    can_answer = parts.fact("score", str(options["evaluation.protocol"]), "can_answer")
    return options["method.name"] == "frozen" and bool(can_answer)


def frozen_error(method: str) -> InputError:
    return InputError(
        "method.name",
        f"with model.tuning=frozen nothing is trained, so {method} would do nothing. To train the encoder by it, use "
        "the adapt preset, adapt-text, or another model.tuning. To leave it untouched, use the method frozen.",
    )


def check_fits_data(spec: Spec, modality: str, tables: int, classes: int, parts: Parts = KNOWN) -> None:
    """Refuses what does not fit the data. `tables` counts those with different columns."""
    method, objective, protocol = spec.method.name, spec.objective.name, spec.evaluation.protocol
    if not classes and parts.fact("objective", objective, "uses_labels"):
        raise InputError("objective.name", f"{objective} needs labels, and the data has none. Use another objective.")
    if (taken := modality_of(spec, parts)) != modality:
        ways = [] if spec.data.modality else backbones_for(modality, parts)
        ways += [f"the preset {preset}"] if (preset := parts.fact("modality", modality, "preset")) else []
        raise InputError(
            "model.backbone",
            f"{spec.model.backbone} is for {taken} and the data is {modality}, so use "
            f"{' or '.join(ways) or 'another preset'}.",
            choices=[Remedy(title=f"Use the preset {preset}", set={"preset": preset})] if preset else [],
        )
    if tables > 1 and parts.fact("method", method, "needs_common_columns"):
        raise InputError(
            "method.name", f"{method} mixes rows, and these tables have different columns. Use another method."
        )
    if (
        tables > 1
        and parts.fact("score", protocol, "pools_tasks")
        and not parts.fact("score", protocol, "reads_answers")
    ):
        raise InputError(
            "evaluation.protocol",
            f"{protocol} needs common columns and labels, which these tables lack. Use within-task.",
        )


def modality_of(spec: Spec, parts: Parts = KNOWN) -> str | None:
    """What the run learns, such as "images". None if its backbone is unknown here."""
    return spec.data.modality or parts.fact("backbone", spec.model.backbone, "modality")


def modalities_of(backbone: str, parts: Parts = KNOWN) -> list[str]:
    facts = parts.choose("backbone", backbone).facts
    return [facts["modality"], *facts.get("other_modalities", [])]


def is_pretrained(spec: Spec, parts: Parts = KNOWN) -> bool:
    return bool(parts.fact("backbone", spec.model.backbone, "is_pretrained"))


def backbones_for(modality: str, parts: Parts = KNOWN) -> list[str]:
    """The first is the modality's default."""
    named = (part for part in parts.of("backbone").values() if "examples" not in part.facts)
    return [part.name for part in named if part.facts["modality"] == modality]
