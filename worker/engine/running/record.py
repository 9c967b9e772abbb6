"""All that a run knows besides its tensors: where it is, what it has measured, and its events."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from retentia.shared.data.description import DataDescription
from retentia.shared.pretrained.base import Base
from retentia.shared.results.events import EVENT, Event, EventPacker
from retentia.shared.results.metrics import Floors, Row
from retentia.shared.results.result import Fork, Health, MemoryQuality
from retentia.shared.spec import Spec


class Record(BaseModel):
    format: Literal[2] = 2
    spec: Spec
    description: DataDescription | None = None
    """Format 1 had none."""
    plugins: dict[str, str] = {}
    """The hash of each plug-in's code."""
    data_hash: str = ""
    floors: dict[str, Floors] = {}

    stage: int = 0
    """Stages finished."""
    stage_step: int = 0
    steps: int = 0
    seconds: float = 0

    rows: list[dict[str, Row]] = []
    health: list[Health] = []
    memory_quality: list[MemoryQuality] = []
    lineage: list[Fork] = []
    inherited_steps: list[int] = []
    """Of each stage that a parent trained, perhaps for another number of epochs."""
    unreported_losses: dict[str, list[float]] = {}
    events: list[dict[str, Any]] = []
    """Packed."""

    @property
    def base(self) -> Base | None:
        return self.description.base if self.description else None

    def history(self, packer: EventPacker | None = None) -> Iterator[Event]:
        """Its events. The `packer` is left ready for the next."""
        return map(EVENT.validate_python, map((packer or EventPacker()).unpack, self.events))
