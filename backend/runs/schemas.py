"""What the routes of runs and their analyses take and give."""

from datetime import datetime
from typing import Any

from pydantic import Field

from retentia.backend.http.schemas import Request
from retentia.shared.jobs import Requested
from retentia.shared.parts.analyses import AnalysisOptions
from retentia.shared.results.events import Progress, Status
from retentia.shared.results.result import Headline, Result
from retentia.shared.schemas import Schema, Values
from retentia.shared.spec import Spec
from retentia.shared.spec.data import MAX_TASKS


class RunSummary(Schema):
    id: str
    experiment_id: str
    owner: str
    label: str
    method: str
    varied: dict[str, Any]
    """The options that tell this run from the experiment's others."""
    status: Status
    requested: Requested | None
    """Asked for, and not yet carried out by the worker."""
    waiting_for: str | None
    """Why a queued run has not started."""
    curating: int | None
    """The task at whose end a paused run waits for its memory to be edited."""
    parent_id: str | None
    forked_after: int | None
    error: str | None
    progress: Progress | None
    headline: Headline | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class Relative(Schema):
    id: str
    label: str


class Run(RunSummary):
    experiment_name: str
    parent: Relative | None
    forks: list[Relative]
    spec: Spec
    result: Result | None
    command: str
    """Trains the same run with no server."""
    disk_bytes: int
    checkpoints: list[int]
    """The tasks from whose ends it has a checkpoint, and so can be forked."""
    modality: str | None
    """images or tables."""


class ForkRequest(Request):
    after_task: int | None = Field(None, ge=1, le=2 * MAX_TASKS)
    """How many tasks the fork shares with its parent. Empty means as many as it can, with one left to learn, and none
    after an edit of the memory that the fork leaves out or changes."""
    set: Values = {}
    """The options to change, by dotted key."""


class Curation(Request):
    remove: list[int] = []
    """Indices of stored samples."""
    pin: list[int] = []
    """Indices among the last task's stored samples, or the `candidates` of the last memory event."""


class Analysis(Schema):
    id: str
    run_id: str
    owner: str
    """Who asked for it, and can cancel it."""
    options: AnalysisOptions
    stages: int
    """How many rows the run had when this was asked for."""
    status: Status
    activity: str | None
    waiting_for: str | None = None
    error: str | None
    result: dict[str, Any] | None = None
    """Its shape goes by the kind. Lists leave it out."""


class NewSamples(Schema):
    """What has been added to one of a run's sources since the run read it."""

    source: str
    count: int
    first: list[str]
    """The ids of a few."""
