"""A hash of a plug-in's code, which is the same wherever the plug-in is installed."""

import ast
import hashlib
import site
import sys
from collections.abc import Iterator
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel

_SOURCES: WeakKeyDictionary[type, list[str]] = WeakKeyDictionary()
"""Read when the class is defined, since its file may be edited while the old code still runs."""


def fingerprint(classes: list[type]) -> str:
    """A hash of each class's file, and of the files beside it or in its package that it imports.

    A notebook has no file, and a script has much else in it. For a class from either, it is of the class's compiled
    code, and of the functions, classes and constants there that it names.
    """
    pieces: list[str] = []
    for cls in classes:
        module = sys.modules.get(cls.__module__)
        if module and module.__name__ != "__main__" and _file_of(module) and "<locals>" not in cls.__qualname__:
            if cls not in _SOURCES:
                _SOURCES[cls] = sorted(_sources(module, set()))
            pieces += _SOURCES[cls]
        else:
            pieces += _compiled(cls, cls.__module__, set())
    return hashlib.sha256("\0".join(pieces).encode(errors="backslashreplace")).hexdigest()[:16]


def _file_of(module: ModuleType) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file) if file and file.endswith(".py") and Path(file).is_file() else None


def _sources(module: ModuleType, seen: set[str]) -> Iterator[str]:
    if module.__name__ in seen or (file := _file_of(module)) is None:
        return
    seen.add(module.__name__)
    yield (source := decode_source(file.read_bytes()))
    for name in _imports(source, module):
        if (other := sys.modules.get(name)) and _belong_together(module, other):
            yield from _sources(other, seen)


def _imports(source: str, module: ModuleType) -> Iterator[str]:
    """The modules imported at the top level. Other imports may or may not have happened yet."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))


def _belong_together(module: ModuleType, other: ModuleType) -> bool:
    def root(one: ModuleType) -> Path | None:
        file = _file_of(one)
        return file and file.parents[one.__name__.count(".") + (file.stem == "__init__")]

    if other.__name__.partition(".")[0] in (module.__name__.partition(".")[0], "retentia"):
        return not other.__name__.startswith("retentia.") and other.__name__ != "retentia"
    installed = [*site.getsitepackages(), site.getusersitepackages()]
    return root(module) == root(other) and str(root(module)) not in installed


def _compiled(value: Any, home: str, seen: set[int]) -> Iterator[str]:
    if isinstance(value, int | float | complex | str | bytes | None):
        yield repr(value)
    elif isinstance(value, tuple | frozenset):
        items = ("".join(_compiled(item, home, seen)) for item in value)
        yield from sorted(items) if isinstance(value, frozenset) else items
    elif isinstance(value, classmethod | staticmethod | property):
        yield from _compiled(value.fget if isinstance(value, property) else value.__func__, home, seen)
    elif isinstance(value, CodeType):
        yield from _compiled((value.co_code, value.co_names, value.co_consts), home, seen)
    elif isinstance(value, type | FunctionType) and value.__module__ == home and id(value) not in seen:
        seen.add(id(value))
        yield from _compiled(_members(value), home, seen)


def _members(value: type | FunctionType) -> tuple[Any, ...]:
    if isinstance(value, FunctionType):
        named = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        return value.__code__, value.__defaults__, getattr(value, "__wrapped__", None), *named
    fields = repr(value.model_json_schema()) if issubclass(value, BaseModel) else None
    own = [(name, item) for name, item in vars(value).items() if not name.startswith("__") or callable(item)]
    if "colour" in (names := list(dict(own))) and "ranges" in names:  # Stored hashes of methods count this member.
        own.insert(max(names.index("colour"), names.index("ranges")) + 1, ("lessons", object))
    return fields, value.__bases__, *own


def _names_in(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for constant in inner for name in _names_in(constant))]
