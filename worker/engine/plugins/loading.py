"""Importing plug-ins: Python files, and the entry points of installed packages. This module imports no torch."""

import logging
import sys
import traceback
from collections.abc import Iterable
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import KNOWN, PartInfo, PluginFailure
from retentia.shared.parts.discovery import ENTRY_POINTS, LoadedPlugin, installed_plugins, resolved
from retentia.shared.settings import Settings
from retentia.worker.engine.plugins.parts import REGISTRY, Part

_KEYS_OF: dict[str, list[str]] = {}
"""The parts that each plug-in brought."""


def load_plugins(required: Iterable[str] = (), optional: Iterable[str] = (), *, ambient: bool = True) -> list[str]:
    """Imports plug-ins, each by its `resolved` file or its entry point's name, and returns those that loaded.

    A `required` one that fails raises `InputError` with its line, and an `optional` one is logged and passed over.
    With `ambient`, so are those of RETENTIA_PLUGINS and the installed ones, which a process imports only once.
    """
    for plugin in (required := list(required)):
        if failure := import_plugin(plugin).failure:
            raise InputError("plugins", str(failure))
    return list(dict.fromkeys([*required, *filter(_loads, optional), *(_ambient() if ambient else [])]))


@cache
def _ambient() -> list[str]:
    return list(filter(_loads, [*resolved(Settings().plugins), *installed_plugins()]))


def _loads(plugin: str) -> bool:
    if failure := import_plugin(plugin).failure:
        logging.getLogger(__name__).warning("%s", failure)
    return not failure


def import_plugin(plugin: str) -> LoadedPlugin:
    """Imports one plug-in and describes its parts. One that fails leaves nothing registered."""
    before = {part.key: part for part in KNOWN}
    classes = {kind: dict(by_name) for kind, by_name in REGISTRY.items()}
    try:
        module = _import_file(Path(plugin)) if Path(plugin).is_absolute() else _import_entry_point(plugin)
        # Another plug-in may have imported this one already.
        own = {f"{cls.kind}:{cls.name}" for parts in REGISTRY.values() for cls in parts.values() if _is_in(cls, module)}
        parts = [part for part in KNOWN if part.code and (part is not before.get(part.key) or part.key in own)]
        _check_names(plugin, parts, before)
    except (Exception, SystemExit) as error:
        for part in [part for part in KNOWN if part.code]:
            if part.key in before:
                KNOWN.add(before[part.key])
                REGISTRY[part.kind][part.name] = classes[part.kind][part.name]
            else:
                KNOWN.remove(part.key)
                del REGISTRY[part.kind][part.name]
        return LoadedPlugin(plugin=plugin, failure=_failure(plugin, error))
    _KEYS_OF[plugin] = [part.key for part in parts]
    return LoadedPlugin(plugin=plugin, parts=parts)


def _import_file(file: Path) -> str:
    """Imports it under a made-up name, which hides no module. Like a script, it can import the files beside it."""
    source = file.read_bytes()  # Compiled afresh: cached bytecode misses an edit within the same second.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    name = f"retentia_plugin_{abs(hash(file)):x}"
    spec = spec_from_file_location(name, file, loader=SourceFileLoader(name, str(file)))
    assert spec
    sys.modules[name] = module = module_from_spec(spec)
    exec(compile(source, file, "exec"), vars(module))
    return name


def _import_entry_point(name: str) -> str:
    for entry in (entries := entry_points(group=ENTRY_POINTS, name=name)):
        entry.load()
    if not entries:
        raise LookupError("no installed package has it")
    return entry.module


def _is_in(cls: type[Part], module: str) -> bool:
    return f"{cls.__module__}.".startswith(f"{module}.")


def _check_names(plugin: str, parts: list[PartInfo], before: dict[str, PartInfo]) -> None:
    if not parts:
        raise ValueError('it defines no part. Give a class a name, as in class Mine(retentia.Method, name="mine").')
    for part in (part for part in parts if part.key in before and before[part.key].code != part.code):
        for other in (other for other, keys in _KEYS_OF.items() if other != plugin and part.key in keys):
            raise ValueError(f"{other} already has a {part.kind} named {part.name}. Rename one, or load only one.")


def _failure(plugin: str, error: BaseException) -> PluginFailure:
    """The error, placed at the deepest line that is in the plug-in's own folder."""
    message = f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error!s:.500}"
    if isinstance(error, SyntaxError):
        return PluginFailure(plugin=plugin, file=error.filename, line=error.lineno, message=message)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    own = [frame for frame in frames if Path(frame.filename).parent == Path(frames[0].filename).parent]
    file, line = (own[-1].filename, own[-1].lineno) if own else (None, None)
    return PluginFailure(plugin=plugin, file=file, line=line, message=message)
