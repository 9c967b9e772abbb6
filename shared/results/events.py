"""The events that a run emits while it works."""

import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from retentia.shared.results.deltas import difference, patched
from retentia.shared.results.metrics import Row
from retentia.shared.results.result import Result

Status = Literal["queued", "running", "paused", "completed", "failed", "cancelled"]
ENDED: tuple[Status, ...] = ("completed", "failed", "cancelled")


class Progress(BaseModel):
    """A reading of the clock, which the next one replaces."""

    type: Literal["progress"] = "progress"
    activity: str
    step: int = 0
    total_steps: int = 0
    samples_per_second: float | None = None
    seconds_left: float | None = None


class Measured(BaseModel):
    """How far a model's new batch lies from what the model knows, before it trains on it."""

    type: Literal["distance"] = "distance"
    text: str


class Concluded(BaseModel):
    """The version that a job on a model has led to."""

    type: Literal["concluded"] = "concluded"
    version: int
    is_new: bool
    ship: bool
    summary: str
    batch: str | None
    repeated: int
    live: int | None = None


class StatusChanged(BaseModel):
    type: Literal["status"] = "status"
    status: Status
    error: str | None = None


class Recorded(BaseModel):
    """Part of the run's history. A resumed run emits its history again, so a listener drops numbers it has had."""

    number: int = 0


class Losses(Recorded):
    """Each term's mean over the steps since the previous such event."""

    type: Literal["losses"] = "losses"
    stage: int
    step: int
    terms: dict[str, float]


class Preview(Recorded):
    """Provisional scores for the row being trained, from a subsample."""

    type: Literal["preview"] = "preview"
    stage: int
    step: int
    rows: dict[str, Row]


class Scored(Recorded):
    """The result so far: once for the untrained encoder, then after every stage."""

    type: Literal["result"] = "result"
    result: Result


class StoredSample(BaseModel):
    index: int
    id: str | None = None
    """Its path in the source, or its row's key or number."""
    label: str
    radius: float | None
    cells: list[str] | None
    """A table's row, as text."""
    note: str | None = None
    """What the method makes of it."""
    is_mislabelled: bool = False
    """By `data.label_noise`."""


class StoredTask(BaseModel):
    task: int
    count: int
    samples: list[StoredSample]
    """The first of the `count` stored samples."""
    strip: str | None
    """The id of a picture that shows `samples` side by side."""
    columns: list[str] | None


class GeneratedSamples(BaseModel):
    """What a method makes up from one part of what it has learned, which stands for this `share` of the data."""

    title: str
    share: float
    count: int
    strip: str | None


class MemoryChanged(Recorded):
    type: Literal["memory"] = "memory"
    stage: int
    tasks: list[StoredTask]
    candidates: StoredTask | None = None
    """While the run waits to be curated: other samples of the last task, which can be pinned."""
    generated: list[GeneratedSamples] = []


RecordedEvent = Losses | Preview | Scored | MemoryChanged
Event = Annotated[Progress | Measured | Concluded | StatusChanged | RecordedEvent, Field(discriminator="type")]
EVENT: TypeAdapter[Event] = TypeAdapter(Event)
Emit = Callable[[Event], None]
Report = Callable[[str], None]
"""Takes a line of text that says how far some work with no steps has got."""


def reporting(emit: Emit, check: Callable[[], None] = lambda: None) -> Report:
    """A `Report` that emits progress, at most two counts a second. `check` runs at each call, and may raise."""
    last = 0.0

    def report(activity: str) -> None:
        nonlocal last
        check()
        if time.monotonic() - last > 0.5 or not any(map(str.isdigit, activity)):
            last = time.monotonic()
            emit(Progress(activity=activity))

    return report


CUMULATIVE = ("result", "memory")
"""The types of event that repeat most of the one before."""


class EventPacker:
    """Stores each cumulative event as what it changes of the one before it. Give it one run's events, in order."""

    def __init__(self) -> None:
        self._last: dict[str, Any] = {}

    def pack(self, event: dict[str, Any]) -> dict[str, Any]:
        if (kind := event["type"]) not in CUMULATIVE:
            return event
        before, self._last[kind] = self._last.get(kind), event
        return {"type": kind, "delta": difference(before, event)}

    def unpack(self, stored: dict[str, Any]) -> dict[str, Any]:
        """The whole event, from its delta. Format 1 stored every event whole."""
        kind = stored["type"]
        self._last[kind] = patched(self._last.get(kind), stored["delta"]) if "delta" in stored else stored
        return self._last[kind]
