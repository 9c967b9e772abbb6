"""A run's label: its method, and what tells it from the experiment's other runs."""

from typing import Any

from retentia.shared.experiments.tuning import TUNED, is_untuned
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import answers_by_head, is_pretrained, trains_classifier, trains_nothing

LINEAGE = "lineage"  # Among what tells a run from the others: in words, where it branched off.
_SELF_EXPLAINING = (LINEAGE, "objective.name", "method.selector", "data.source", "model.backbone")


def label_of(method: str, varied: dict[str, Any], parts: Parts = KNOWN, spec: Spec | None = None) -> str:
    """With the run's `spec`, a recipe that is more than its method gets a title of its own."""
    words = [
        _word(key, value)
        for key, value in sorted(varied.items(), key=lambda item: (item[0] == "seed", item[0] in (LINEAGE, TUNED)))
        if key != "method.name"
    ]
    return " · ".join([(spec and _recipe(spec, parts)) or parts.title("method", method), *words])


def has_recipes(method: str) -> bool:
    """Whether a label needs the spec, which a long list would rather not load."""
    return method == "frozen"


def _recipe(spec: Spec, parts: Parts) -> str | None:
    """A head over an encoder that the first task has adapted would, as Frozen, pass for the untouched encoder."""
    options = spec.flat()
    if not (answers_by_head(options, parts) and is_pretrained(spec, parts)) or trains_nothing(options, parts):
        return None
    return "RanPAC" if trains_classifier(options, parts) and options.get("score.widen") else "Adapted to task 1"


def _word(key: str, value: Any) -> str:
    if key == TUNED and "trial" in value:
        return f"trial {value['trial']}"
    if key == TUNED:
        return "not tuned" if is_untuned({key: value}) else "tuned" if "values" in value else "to be tuned"
    return str(value) if key in _SELF_EXPLAINING else f"{key.rpartition('.')[2].replace('_', ' ')} {value}"
