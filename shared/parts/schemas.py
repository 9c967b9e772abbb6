"""From a JSON Schema that pydantic wrote, back to a model that checks the same types and bounds."""

import json
from typing import Annotated, Any, Literal, Union

from pydantic import BeforeValidator, Field, JsonValue, create_model

from retentia.shared.parts.groups import MemoryEdit
from retentia.shared.parts.options import Options

Schema = dict[str, Any]

_PLAIN = {"integer": int, "number": float, "string": str, "boolean": bool, "null": type(None)}
_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}


def model_from_schema(schema: Schema, bases: tuple[type[Options], ...], title: str | None = None) -> type[Options]:
    fields: dict[str, Any] = {
        name: (
            _type_of(field, schema.get("$defs", {})),
            Field(
                field.get("default", ...),
                description=field.get("description"),
                examples=field.get("examples"),
                json_schema_extra={key: value for key, value in field.items() if key.startswith("x-")} or None,
            ),
        )
        for name, field in schema["properties"].items()
    }
    # It has no source, and looking for its docstrings there would take most of a command's start.
    config = {"title": title, "use_attribute_docstrings": False}
    return create_model(
        schema["title"], __base__=bases, __doc__=schema.get("description"), __cls_kwargs__=config, **fields
    )


def _type_of(schema: Schema, definitions: Schema) -> Any:
    """What has no counterpart here, such as a nested model, is passed on as JSON for the part itself to check."""
    kind: Any = JsonValue
    if reference := schema.get("$ref", "").rpartition("/")[2]:
        named = definitions[reference]
        return MemoryEdit if reference == MemoryEdit.__name__ else _type_of(named, {}) if "enum" in named else kind
    if "const" in schema or "enum" in schema:
        allowed = schema.get("enum") or [schema["const"]]
        if all(isinstance(value, str) for value in allowed):
            return Literal[tuple(allowed)]
        by_text = {json.dumps(value): value for value in allowed}  # As typed on a command line.
        return Annotated[Literal[tuple(allowed)], BeforeValidator(lambda given: by_text.get(str(given), given))]
    if "anyOf" in schema:
        return Union[tuple(_type_of(one, definitions) for one in schema["anyOf"])]  # noqa: UP007
    if schema.get("type") == "array":
        kind = list[_type_of(schema.get("items", {}), definitions)]  # type: ignore[misc]
    elif schema.get("type") == "object":
        kind = dict[str, JsonValue]
    else:
        kind = _PLAIN.get(schema.get("type", ""), kind)
    bounds = {name: schema[keyword] for keyword, name in _BOUNDS.items() if keyword in schema}
    return Annotated[kind, Field(**bounds)] if bounds else kind
