"""From a preset and a user's dotted keys to a checked spec."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import ValidationError

from retentia.shared.errors import InputError, Problem, suggest
from retentia.shared.spec.base import Options
from retentia.shared.spec.methods import AnyMethodOptions
from retentia.shared.spec.model import Spec
from retentia.shared.spec.objectives import AnyObjectiveOptions
from retentia.shared.spec.presets import PRESETS
from retentia.shared.spec.rules import check_combination


def _by_name(union: Any) -> dict[str, type[Options]]:
    return {model.model_fields["name"].default: model for model in get_args(union)}


METHODS = _by_name(AnyMethodOptions)
OBJECTIVES = _by_name(AnyObjectiveOptions)
_VARIANTS = {"method": METHODS, "objective": OBJECTIVES}
_DEFAULTS = Spec().flat()
KEYS = set(_DEFAULTS) | {
    f"{group}.{name}" for group, models in _VARIANTS.items() for m in models.values() for name in m.model_fields
}


def resolve(preset: str = "demo", values: Mapping[str, Any] | None = None) -> Spec:
    """The preset's spec with `values`, by dotted key, laid over it."""
    spec = resolve_applicable(preset, values or {})
    check_all_used(values or {}, [spec])
    return spec


def resolve_applicable(preset: str, values: Mapping[str, Any]) -> Spec:
    """As `resolve`, but passes over keys that belong to other methods or objectives, as a grid must."""
    merged = merge(preset, values)
    nested: dict[str, Any] = {}
    for key, value in merged.items():
        group, _, name = key.partition(".")
        if name:
            nested.setdefault(group, {})[name] = value
        else:
            nested[group] = value
    try:
        spec = Spec.model_validate(nested)
    except ValidationError as error:
        first, *others = (_describe(detail) for detail in error.errors())
        raise InputError(first.field, first.message, *others) from None
    check_combination(spec)
    return spec


def merge(preset: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Every option of the chosen method and objective, by dotted key, before validation."""
    if preset not in PRESETS:
        raise InputError("preset", f"use one of {', '.join(PRESETS)}.{suggest(preset, PRESETS)}")
    for key in values:
        if key not in KEYS:
            same_ending = sorted(known for known in KEYS if known.endswith(f".{key}"))
            raise InputError(key, f"unknown key.{suggest(key, same_ending or KEYS, cutoff=0)}")

    base, tuning = PRESETS[preset].values, PRESETS[preset].tuning
    chosen = _DEFAULTS | base | dict(values)
    defaults = {key: value for key, value in _DEFAULTS.items() if key.partition(".")[0] not in _VARIANTS}
    for group, models in _VARIANTS.items():
        name = chosen[f"{group}.name"]
        if not isinstance(name, str) or name not in models:
            raise InputError(f"{group}.name", f"use one of {', '.join(models)}.{suggest(str(name), models)}")
        defaults |= {f"{group}.{option}": value for option, value in models[name]().model_dump().items()}

    method, objective = chosen["method.name"], chosen["objective.name"]
    merged = defaults | base
    for layer in (objective, method, f"{method}+{objective}"):
        merged |= tuning.get(layer, {})
    return {key: value for key, value in (merged | dict(values)).items() if key in defaults}


def check_all_used(keys: Mapping[str, Any], specs: list[Spec]) -> None:
    """Refuses a key that none of the runs has, since ignoring it would mislead."""
    unused = set(keys)
    for spec in specs:
        unused -= spec.flat().keys()
    for key in sorted(unused):
        group, _, option = key.partition(".")
        chosen = dict.fromkeys(getattr(spec, group).name for spec in specs)
        owners = [name for name, model in _VARIANTS[group].items() if option in model.model_fields]
        raise InputError(key, f"not an option of {', '.join(chosen)}. Remove it, or use {', '.join(owners)}.")


def _describe(detail: Any) -> Problem:
    path = [str(part) for part in detail["loc"]]
    if path[0] in _VARIANTS:
        del path[1]  # pydantic puts the variant's name in the path
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if detail["type"] != "value_error":
        message += f", not {detail['input']!r:.60}"
    return Problem(field=".".join(path[:2]), message=message if message.endswith("?") else f"{message}.")
