"""The plug-ins that a worker has. It never imports them itself."""

import logging
from collections.abc import Collection
from pathlib import Path

from retentia.shared.parts.catalog import PartInfo, PluginFailure
from retentia.shared.parts.discovery import LoadedPlugin, describe_plugins

logger = logging.getLogger(__name__)


class Plugins:
    def __init__(self, files: list[Path]) -> None:
        self._files = files
        self._loaded: list[LoadedPlugin] = []
        self._edited: list[int | None] | None = None

    def refresh(self) -> None:
        """Describes them again if a file has been edited, so that a mended plug-in needs no restart."""
        if (edited := [file.stat().st_mtime_ns if file.exists() else None for file in self._files]) != self._edited:
            self._edited, self._loaded = edited, describe_plugins(self._files)
            for failure in self.failures:
                logger.warning("%s", failure)

    @property
    def parts(self) -> list[PartInfo]:
        return list({part.key: part for loaded in self._loaded for part in loaded.parts}.values())

    @property
    def keys(self) -> list[str]:
        return [part.key for part in self.parts]

    @property
    def failures(self) -> list[PluginFailure]:
        return [loaded.failure for loaded in self._loaded if loaded.failure]

    def providing(self, keys: Collection[str]) -> list[str]:
        """A job imports no plug-in but those that it needs."""
        return [loaded.plugin for loaded in self._loaded if any(part.key in keys for part in loaded.parts)]
