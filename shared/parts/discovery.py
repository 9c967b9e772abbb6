"""Finding plug-ins, and learning what they hold from a process that imports them, so that this one need not."""

import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import BaseModel

from retentia.shared.parts.catalog import PartInfo, PluginFailure

ENTRY_POINTS = "retentia.plugins"
_IMPORT_SECONDS = 120


class LoadedPlugin(BaseModel):
    plugin: str
    """A file's absolute path, or an entry point's name."""
    parts: list[PartInfo] = []
    failure: PluginFailure | None = None


def resolved(files: Iterable[str | Path]) -> list[str]:
    """The names that plug-in files go by: their absolute paths."""
    return list(dict.fromkeys(str(Path(file).expanduser().resolve()) for file in files))


def installed_plugins() -> list[str]:
    """The names of the entry points of the installed packages."""
    return sorted(entry_points(group=ENTRY_POINTS).names)


def describe_plugins(files: Iterable[str | Path]) -> list[LoadedPlugin]:
    """The parts of these files and of the installed plug-ins. A crash, or an endless import, is a failure too."""
    plugins, found = [*resolved(files), *installed_plugins()], list[LoadedPlugin]()
    while left := plugins[len(found) :]:
        command = [sys.executable, "-P", "-m", "retentia.worker.engine.plugins", *left]
        try:
            probe = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=_IMPORT_SECONDS)
            output, cause = probe.stdout, f"importing it ended Python with code {probe.returncode}."
        except subprocess.TimeoutExpired as late:
            output, cause = late.stdout or b"", f"importing it takes over {_IMPORT_SECONDS} seconds."
        found += map(LoadedPlugin.model_validate_json, output.splitlines())
        for plugin in plugins[len(found) :][:1]:
            found.append(LoadedPlugin(plugin=plugin, failure=PluginFailure(plugin=plugin, message=cause)))
    return found
