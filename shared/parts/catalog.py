"""What is known of methods, objectives and the other parts without importing their code, and so without torch.

A part is a class in the engine or in a plug-in. A process that has imported it describes it as a `PartInfo`. Those of
the built-in parts are kept in builtin.json, which `make parts` writes.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Union

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, TypeAdapter

from retentia.shared.errors import InputError, suggest
from retentia.shared.parts.groups import BASE_OF_KIND, GROUPS
from retentia.shared.parts.options import Options
from retentia.shared.parts.schemas import model_from_schema

Kind = Literal["method", "objective", "selector", "backbone", "source", "score", "analysis", "modality"]

CHOSEN_BY: dict[Kind, str] = {
    "method": "method.name",
    "objective": "objective.name",
    "selector": "method.selector",
    "backbone": "model.backbone",
    "source": "data.source",
    "score": "evaluation.protocol",
}
"""The option that names a run's part of each kind. The part's own options are then KIND.OPTION."""
NAMED_IN: dict[Kind, str] = {"method": "name", "objective": "name", "analysis": "kind"}
"""The kinds whose options hold the part's name, and the field that does."""
BUILTIN_FILE = Path(__file__).with_name("builtin.json")


class PartInfo(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    kind: Kind
    name: str
    title: str
    description: str
    options: dict[str, Any]
    """The JSON Schema of its options."""
    groups: list[str] = []
    """The shared groups of options among them."""
    facts: dict[str, Any] = {}
    """What its class declares, such as its colour and its needs. Those that are false or empty are left out."""
    code: str | None = None
    """A hash of a plug-in's code. A built-in part has none."""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: field["default"] for name, field in self.options["properties"].items() if "default" in field}

    @property
    def model(self) -> type[Options]:
        """Checks its options' types and bounds. A validator of the part's own runs only where its code is."""
        return _model(self.model_dump_json())


class PluginFailure(BaseModel):
    """A plug-in that could not be imported."""

    plugin: str
    file: str | None = None
    line: int | None = None
    message: str

    def __str__(self) -> str:
        where = "".join([f" {self.file}" if self.file else "", f", line {self.line}" if self.line else ""])
        return f"The plug-in {self.plugin} failed to load:{where}{':' if where else ''} {self.message}"


@cache
def _model(described: str) -> type[Options]:
    info = PartInfo.model_validate_json(described)
    schema: dict[str, Any] = info.options | {"description": info.description}
    if field := NAMED_IN.get(info.kind):
        schema["properties"] = {field: {"const": info.name, "default": info.name}} | schema["properties"]
    bases = tuple(GROUPS[name] for name in info.groups) or (BASE_OF_KIND.get(info.kind, Options),)
    return model_from_schema(schema, bases, info.title)


class Parts:
    """Descriptions by kind and name, in the order in which they were added."""

    def __init__(self, parts: Iterable[PartInfo] = ()) -> None:
        self._parts = {part.key: part for part in parts}

    def __iter__(self) -> Iterator[PartInfo]:
        return iter(self._parts.values())

    def add(self, part: PartInfo) -> None:
        self._parts[part.key] = part

    def remove(self, key: str) -> None:
        del self._parts[key]

    def of(self, kind: Kind) -> dict[str, PartInfo]:
        return {part.name: part for part in self if part.kind == kind}

    def find(self, kind: Kind, name: str) -> PartInfo | None:
        """A backbone that stands for a whole library is found by any LIBRARY/NAME, and that of files by any path."""
        library, _, rest = name.partition("/")
        part = self._parts.get(f"{kind}:{library}")
        if part and "examples" in part.facts and "reads_paths" not in part.facts:
            return part if re.fullmatch("/".join([r"\w[\w.-]*"] * part.facts["examples"][0].count("/")), rest) else None
        if kind == "backbone" and (rest or name.lower().endswith(".safetensors")):
            return next((part for part in self.of(kind).values() if "reads_paths" in part.facts), None)
        return part if part and name == library and "examples" not in part.facts else None

    def choices(self, kind: Kind) -> list[str]:
        chosen = (part for part in self.of(kind).values() if "only_beside" not in part.facts)
        return [part.facts.get("form") or part.name + "/NAME" * ("examples" in part.facts) for part in chosen]

    def choose(self, kind: Kind, name: Any) -> PartInfo:
        """The part of that name, or an error that lists those that there are."""
        part = self.find(kind, name) if isinstance(name, str) else None
        if part is None or "only_beside" in part.facts:
            choices = self.choices(kind)
            raise InputError(
                CHOSEN_BY.get(kind, "kind"),
                f"use one of {', '.join(map(repr, choices))}, or load the plug-in that has {name!r:.60}."
                + suggest(str(name), choices),
            )
        return part

    def plugins_among(self, names: Iterable[tuple[Kind, str]]) -> dict[str, str]:
        """The hash of the code of each of these parts that is a plug-in's, by its key."""
        return {part.key: part.code for name in names if (part := self.find(*name)) and part.code}

    def title(self, kind: Kind, name: str) -> str:
        return part.title if (part := self.find(kind, name)) else name

    def fact(self, kind: Kind, name: str, fact: str) -> Any:
        """What a part's class declares under that name; None also where the part is unknown."""
        return part.facts.get(fact) if (part := self.find(kind, name)) else None


BUILT_IN = Parts(TypeAdapter(list[PartInfo]).validate_json(BUILTIN_FILE.read_bytes()))
KNOWN = Parts(BUILT_IN)
"""The built-in parts, and those that have been defined in this process."""


def dump_parts(parts: Iterable[PartInfo]) -> str:
    """The descriptions as the text of builtin.json."""
    described = (json.dumps(part.model_dump(exclude_defaults=True), ensure_ascii=False) for part in parts)
    return "[\n" + ",\n".join(described) + "\n]\n"


def any_options(kind: Kind) -> Any:
    """The type of a stored part's options: a built-in part's are checked, and any other's are taken as they are.

    So what a plug-in left can be read when the plug-in has changed or gone.
    """
    field, built_in = NAMED_IN[kind], BUILT_IN.of(kind)
    named = Field(description="A plug-in's; see /catalog.", json_schema_extra={"not": {"enum": [*built_in]}})
    namespace = {
        "__annotations__": {field: str},
        field: named,
        "model_config": ConfigDict(extra="allow", use_attribute_docstrings=False),
    }
    plugin = type(f"Plugin{kind.title()}Options", (BASE_OF_KIND[kind],), namespace | {"__module__": __name__})

    def tag(value: Any) -> str:
        name = value.get(field) if isinstance(value, dict) else getattr(value, field, None)
        return name if isinstance(name, str) and name in built_in else "plug-in"

    models = {name: part.model for name, part in built_in.items()} | {"plug-in": plugin}
    tagged = tuple(Annotated[model, Tag(name)] for name, model in models.items())
    return Annotated[Union[tagged], Discriminator(tag)]  # noqa: UP007 (the members are not known until now)
