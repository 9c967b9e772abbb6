"""The parts' options as JSON Schema, for the form and for the OpenAPI."""

from functools import lru_cache
from typing import Any, Union

from pydantic import Field, create_model

from retentia.shared.parts.catalog import Parts
from retentia.shared.parts.options import Options
from retentia.shared.spec import Spec

Schema = dict[str, Any]


def spec_schema(parts: Parts) -> Schema:
    """The spec's JSON Schema, with each of these methods and objectives as a variant."""
    methods, objectives = (tuple(part.model for part in parts.of(kind).values()) for kind in ("method", "objective"))
    return with_choices(_spec_schema(methods, objectives), parts)


@lru_cache(maxsize=256)
def options_schema(model: type[Options]) -> Schema:
    return model.model_json_schema()


def with_choices(schema: Any, parts: Parts, closed: bool = True) -> Any:
    """A copy of `schema` in which each option that names a part lists the parts: as its only values, if `closed`."""
    if not isinstance(schema, dict):
        return schema
    copy = {key: with_choices(value, parts, closed) for key, value in schema.items()}
    if isinstance(kind := schema.get("x-part"), str):
        libraries = [name for part in parts.of(kind).values() for name in part.facts.get("examples", [])]  # type: ignore[arg-type]
        names = [name for name in parts.choices(kind) if "/" not in name]  # type: ignore[arg-type]
        copy["enum" if closed and not libraries else "examples"] = names + libraries
    return copy


@lru_cache(maxsize=4)
def _spec_schema(methods: tuple[type[Options], ...], objectives: tuple[type[Options], ...]) -> Schema:
    variants: dict[str, Any] = {
        name: (Union[models], Field(getattr(Spec(), name), discriminator="name"))  # noqa: UP007
        for name, models in (("method", methods), ("objective", objectives))
    }
    return create_model("Spec", __base__=Spec, **variants).model_json_schema()
