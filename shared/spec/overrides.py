"""From a preset and a user's dotted keys to a checked spec."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from retentia.shared.errors import InputError, Problem, all_problems, suggest
from retentia.shared.parts.catalog import CHOSEN_BY, KNOWN, PartInfo, Parts
from retentia.shared.parts.options import Options
from retentia.shared.spec.idle import check_effective
from retentia.shared.spec.model import Spec
from retentia.shared.spec.presets import PRESETS
from retentia.shared.spec.rules import answers_by_head, check_combination, trains_classifier

_COMMON = {"seed": 0, "method.name": "edsr", "objective.name": "simsiam"} | {
    f"{group}.{name}": value
    for group, field in Spec.model_fields.items()
    if isinstance(field.default, Options)
    for name, value in field.default.model_dump(mode="json").items()
}
"""The options that every run has, with their defaults."""


def resolve(preset: str = "demo", values: Mapping[str, Any] | None = None, parts: Parts = KNOWN) -> Spec:
    """The preset's spec with `values`, by dotted key, laid over it.

    Raises `InputError`, naming the key, for a key that the run does not have or a value that it cannot take.

        resolve("laptop", {"method.name": "lump", "train.epochs": 5})
    """
    spec = resolve_applicable(preset, values or {}, parts)
    check_all_used(values or {}, [spec], parts)
    check_effective(values or {}, [spec], parts)
    return spec


def resolve_applicable(preset: str, values: Mapping[str, Any], parts: Parts = KNOWN, format: int = 3) -> Spec:
    """`resolve`, passing over the keys of parts that the run does not use, as a grid must."""
    return _validated(merge(preset, values, parts) | {"format": format}, parts)


def checked_spec(spec: Spec, parts: Parts = KNOWN) -> Spec:
    """A spec that was built directly, checked as `resolve` would, and with its parts' defaults filled in."""
    return _validated(spec.flat() | {"format": spec.format}, parts)


def with_values(spec: Spec, values: Mapping[str, Any], parts: Parts = KNOWN) -> Spec:
    """`resolve`, with a spec in place of the preset."""
    _check_known(values, parts)
    flat = _applicable(spec.flat() | dict(values), parts) if values else spec.flat()
    changed = _validated(flat | {"format": spec.format}, parts)
    check_all_used(values, [changed], parts)
    return changed


def known_keys(parts: Parts = KNOWN) -> set[str]:
    return {*_COMMON, *(key for part in parts if part.kind in CHOSEN_BY for key in _keys_of(part))}


def merge(preset: str, values: Mapping[str, Any], parts: Parts = KNOWN) -> dict[str, Any]:
    """Every option of the run, by dotted key, before validation."""
    if preset not in PRESETS:
        raise InputError("preset", f"use one of {', '.join(PRESETS)}.{suggest(preset, PRESETS)}")
    base, tuning = PRESETS[preset].values, PRESETS[preset].tuning
    if values.get("model.tuning") == "frozen":
        base = base | {"method.name": "frozen"}
    chosen = _COMMON | base | dict(values)
    needs = parts.choose("method", chosen["method.name"]).facts
    if needed := needs.get("needs_objective"):
        base = base | {"objective.name": needed}
    if "needs_frozen_backbone" in needs:
        base = base | {"model.tuning": "frozen"}
    chosen = _COMMON | base | dict(values)
    if trains_classifier(chosen, parts) and not _keeps_its_head(chosen, parts):
        base = base | {"evaluation.protocol": "task-il" if "needs_task_identity" in needs else "class-il"}
    method, objective = (parts.choose(kind, chosen[f"{kind}.name"]).name for kind in ("method", "objective"))
    _check_known(values, parts)
    if (source := chosen["data.source"]) == base["data.source"]:
        given = base | PRESETS[preset].caps
    else:
        given = ({} if parts.find("source", str(source)) else {"data.tasks": None}) | base
    for layer in (objective, method, f"{method}+{objective}"):
        given |= tuning.get(layer, {})
    if parts.fact("backbone", str(chosen["model.backbone"]), "is_pretrained") and chosen["data.modality"] in (
        None,
        "images",
    ):
        given |= {"data.fit": "auto", "data.enlarge": "auto"}
    return _applicable(given | dict(values), parts)


def _keeps_its_head(values: Mapping[str, Any], parts: Parts) -> bool:
    """Whether a supervised run is still headed by the preset's score: that answers for it, or is given options."""
    return answers_by_head(values, parts) or any(key.startswith("score.") for key in values)


def check_all_used(keys: Mapping[str, Any], specs: list[Spec], parts: Parts = KNOWN) -> None:
    """Refuses a key that none of the runs has, since ignoring it would mislead."""
    unused = set(keys)
    for spec in specs:
        unused -= spec.flat().keys()
    for key in sorted(unused):
        owners = [part for part in parts if key in _keys_of(part)]
        chosen = dict.fromkeys(spec.flat().get(CHOSEN_BY[owners[0].kind], spec.method.name) for spec in specs)
        names = ", ".join(part.name for part in owners)
        raise InputError(key, f"not an option of {', '.join(chosen)}. Remove it, or use {names}.")


@contextmanager
def problems_under(*group: str) -> Iterator[None]:
    """Turns pydantic's errors into ones that name the dotted key."""
    try:
        yield
    except ValidationError as error:
        raise InputError.of(_describe(detail, group) for detail in error.errors()) from None


def _check_known(values: Mapping[str, Any], parts: Parts) -> None:
    keys = known_keys(parts)
    for key in (key for key in values if key not in keys):
        same_ending = sorted(known for known in keys if known.endswith(f".{key}"))
        raise InputError(key, f"unknown key.{suggest(key, same_ending or keys, cutoff=0)}")


def _applicable(given: Mapping[str, Any], parts: Parts) -> dict[str, Any]:
    """Every option that a run with these values has, at its default where none is given."""
    merged = {key: given.get(key, default) for key, default in _COMMON.items()}
    for part in chosen_parts(merged, parts):
        merged |= {f"{part.kind}.{name}": value for name, value in part.defaults.items()}
        merged |= {key: given[key] for key in _keys_of(part) if key in given}
    return merged


def _keys_of(part: PartInfo) -> list[str]:
    return [f"{part.kind}.{name}" for name in part.options["properties"]]


def chosen_parts(values: Mapping[str, Any], parts: Parts) -> Iterator[PartInfo]:
    """The run's parts, one at a time, since it is among a method's options that a selector is chosen."""
    for kind, key in CHOSEN_BY.items():
        if kind == "source":  # Any other name is a path.
            yield from filter(None, [parts.find(kind, str(values[key]))])
        elif key in values:
            yield parts.choose(kind, values[key])


def _validated(flat: dict[str, Any], parts: Parts) -> Spec:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        group, _, name = key.partition(".")
        if name:
            nested.setdefault(group, {})[name] = value
        else:
            nested[group] = value
    with all_problems() as put_off:
        for part in chosen_parts(flat, parts):
            given = nested.get(part.kind, {})
            nested[part.kind] = given | part.defaults  # If it is wrong, the other groups are checked with these.
            with put_off(), problems_under(part.kind):
                nested[part.kind] = part.model.model_validate(given).model_dump(mode="json")
                flat |= {f"{part.kind}.{name}": value for name, value in nested[part.kind].items()}
        with problems_under():
            spec = Spec.model_validate(nested)
    check_combination(spec, parts)
    return spec


def _describe(detail: Any, group: tuple[str, ...]) -> Problem:
    path = [*group, *(str(part) for part in detail["loc"])]
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if detail["type"] not in ("value_error", "missing"):
        message += f", not {detail['input']!r:.60}"
    return Problem(field=".".join(path[:2]), message=message if message.endswith("?") else f"{message}.")
