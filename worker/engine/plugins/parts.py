"""What methods, objectives and the other parts have in common: a name, typed options, and a place in the registry."""

import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar, get_args

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import BUILT_IN, CHOSEN_BY, KNOWN, NAMED_IN, Kind, PartInfo
from retentia.shared.parts.groups import GROUPS
from retentia.shared.parts.options import Options
from retentia.shared.spec import Spec
from retentia.shared.spec.overrides import problems_under
from retentia.worker.engine.plugins.fingerprint import fingerprint

_ENGINE = "retentia.worker.engine."
_PACKAGES: dict[Kind, str] = {
    "method": "methods",
    "objective": "objectives",
    "selector": "selectors",
    "backbone": "networks",
    "source": "sources",
    "score": "evaluation.scores",
    "analysis": "analysis",
    "modality": "modalities",
}

REGISTRY: dict[Kind, dict[str, Any]] = {kind: {} for kind in get_args(Kind)}
"""The class of each part that has been imported, by kind and name."""


class Part:
    """The base of everything that a plug-in can add. Giving a subclass a `name` registers it:

        class Anchored(retentia.CaSSLe, name="anchored", title="Anchored"):

    The first paragraph of its docstring describes it in the form. A nested class `Options` adds typed options to
    those of its bases; each field's docstring is its help, and the part finds the values in `self.options`.
    """

    kind: ClassVar[Kind]
    name: ClassVar[str]
    title: ClassVar[str]
    Options: ClassVar[type[BaseModel]] = Options
    declared: ClassVar[tuple[str, ...]] = ()
    """The class variables that the API must know, to check a run before it starts and to show it."""
    never_inherited: ClassVar[tuple[str, ...]] = ()
    """Those among them that a subclass may well have made untrue."""

    def __init__(self, options: Any = None) -> None:
        self.options = options

    def __init_subclass__(cls, name: str | None = None, title: str | None = None, **others: Any) -> None:
        super().__init_subclass__(**others)
        _inherit_options(cls)
        if name is None:
            return
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
            raise ValueError(f"A part's name is up to 60 lower-case letters, digits, - and _, and {name!r} is not.")
        cls.name, cls.title = name, title or cls.__name__
        if not _is_ours(cls):
            if name in BUILT_IN.of(cls.kind):
                raise ValueError(f"{name} is the name of a built-in {cls.kind}. Choose another.")
            KNOWN.add(cls.describe())
        REGISTRY[cls.kind][name] = cls

    @classmethod
    def describe(cls) -> PartInfo:
        """All that a process without this class needs to know of it."""
        schema = cls.Options.model_json_schema()
        properties = {name: field for name, field in schema["properties"].items() if name != NAMED_IN.get(cls.kind)}
        for name, field in cls.Options.model_fields.items():
            if field.default_factory:
                properties[name]["default"] = to_jsonable_python(field.get_default(call_default_factory=True))
        definitions = {"$defs": schema["$defs"]} if "$defs" in schema else {}
        return PartInfo(
            kind=cls.kind,
            name=cls.name,
            title=cls.title,
            description=" ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split()),
            options={"title": f"{cls.__name__}Options", "properties": properties} | definitions,
            groups=[name for name, group in GROUPS.items() if issubclass(cls.Options, group)],
            facts={fact: to_jsonable_python(value) for fact in cls.declared if (value := cls.declaration(fact))},
            code=cls.code_hash(),
        )

    @classmethod
    def declaration(cls, name: str) -> Any:
        return vars(cls).get(name) if name in cls.never_inherited else getattr(cls, name)

    @classmethod
    def code_hash(cls) -> str | None:
        """Changes with a plug-in's code, and with that of the plug-ins that it extends. None for a built-in part."""
        outside = [
            one for one in cls.__mro__ if not _is_ours(one) and one.__module__ not in ("builtins", "abc", "typing")
        ]
        own = [one for one in outside if not one.__module__.startswith("torch.")]
        return fingerprint(own) if own else None

    @classmethod
    def read_options(cls, given: BaseModel | Mapping[str, Any] | None = None) -> Any:
        """The spec's values as the part's own `Options`, whose validators run now."""
        values = given.model_dump() if isinstance(given, BaseModel) else dict(given or {})
        with problems_under(cls.kind):
            return cls.Options.model_validate(values)


def import_parts(package: str, first: Sequence[str] = ()) -> None:
    """Imports every file of one of the engine's packages, so that their parts register, in the order of the form."""
    for name in [*first, *(module.name for module in iter_modules(sys.modules[package].__path__))]:
        import_module(f"{package}.{name}")


def registered(kind: Kind) -> dict[str, Any]:
    """The built-in classes of this kind, then those of the plug-ins that have been loaded."""
    import_module(_ENGINE + _PACKAGES[kind])
    return REGISTRY[kind]


def part_class(kind: Kind, name: str) -> Any:
    if (known := KNOWN.find(kind, name)) is None:
        raise InputError(CHOSEN_BY.get(kind, "kind"), f"the plug-in that has the {kind} {name} is not loaded here.")
    return registered(kind)[known.name]


def plugin_hashes(spec: Spec) -> dict[str, str]:
    """The present hash of the code of each plug-in's part that the spec uses, by KIND:NAME."""
    keys = (key.split(":") for key in KNOWN.plugins_among(spec.part_names()))
    return {f"{kind}:{name}": REGISTRY[kind][name].code_hash() for kind, name in keys}  # type: ignore[index]


def check_same_code(then: Mapping[str, str], spec: Spec, subject: str) -> None:
    """Refuses to go on with what other code began, since the result would be that of neither."""
    for key, code in plugin_hashes(spec).items():
        if then.get(key, code) != code:
            kind, name = key.split(":")
            raise InputError(
                CHOSEN_BY[kind],  # type: ignore[index]
                f"{subject} was trained with other code for the {kind} {name} ({then[key]}, now {code}). "
                "Restore that code, or start a new run in another folder.",
            )


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith(_ENGINE)


def _inherit_options(cls: type[Part]) -> None:
    """A part has the options of each of its bases, whether or not its own `Options` says so."""
    groups = list(dict.fromkeys(one.Options for one in (cls, *cls.__bases__) if issubclass(one, Part)))
    needed = tuple(one for one in groups if not any(other is not one and issubclass(other, one) for other in groups))
    cls.Options = needed[0] if len(needed) == 1 else type("Options", needed, {"__module__": cls.__module__})
