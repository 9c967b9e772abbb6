"""What the routes under /catalog give."""

from typing import Any

from pydantic import Field

from retentia.shared.parts.catalog import PartInfo, PluginFailure
from retentia.shared.schemas import Schema


class Choice(Schema):
    name: str
    title: str
    description: str


class Preset(Choice):
    method: str
    """The one that a run has where none is set."""


class Source(Choice):
    own: bool
    """Whether it is the user's, or is built in."""
    kind: str | None = None
    """A dataset's: images, table, text or vectors."""


class Part(PartInfo):
    available: bool
    """False for a plug-in's part that no worker has at the moment. A run that needs it waits."""


class Catalog(Schema):
    presets: list[Preset]
    methods: list[Choice]
    objectives: list[Choice]
    sources: list[Source]
    parts: list[Part]
    """Every method, objective, selector, backbone, source, score and analysis, with its options."""
    plugin_failures: list[PluginFailure]
    data_root: str
    spec_schema: dict[str, Any] = Field(serialization_alias="schema")
