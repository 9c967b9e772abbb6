"""All that a run knows besides its tensors: where it is, what it has measured, and what it has told."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from retentia.shared.events import RecordedEvent
from retentia.shared.metrics import Floors, Row
from retentia.shared.result import Fork, Health, MemoryQuality
from retentia.shared.spec import Spec


class Record(BaseModel):
    format: Literal[1] = 1
    spec: Spec
    data_hash: str
    floors: dict[str, Floors]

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
    events: list[Annotated[RecordedEvent, Field(discriminator="type")]] = []
