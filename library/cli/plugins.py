"""Loading plug-ins into a command that needs no server."""

import sys
from pathlib import Path

from retentia.shared.parts.discovery import find_plugins
from retentia.shared.settings import Settings


def load_plugins(files: list[Path]) -> None:
    """Those files, those of RETENTIA_PLUGINS, and the installed ones. One that fails is reported, and passed over."""
    for plugin in find_plugins([*files, *Settings().plugins]):
        from retentia.worker.engine.plugins.loading import load_plugin  # With none, torch is not imported yet.

        if failure := load_plugin(plugin).failure:
            print(f"retentia: {failure}", file=sys.stderr)
