"""What the API takes and gives."""

import json
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from retentia.shared.analyses import AnalysisOptions
from retentia.shared.data.inspection import Inspection
from retentia.shared.errors import Problem
from retentia.shared.events import Progress, Status
from retentia.shared.result import Headline, Result
from retentia.shared.spec import Spec
from retentia.shared.spec.data import MAX_TASKS, Seed
from retentia.shared.spec.data import Source as SourceName
from retentia.shared.spec.parts import PartInfo, PluginFailure
from retentia.shared.spec.tuning import Space, Tuning
from retentia.shared.store.search import Search
from retentia.shared.store.tables import Requested
from retentia.shared.store.workers import Worker

T = TypeVar("T")
Id = Annotated[str, Path(pattern=r"^[^\x00]*$")]
Text = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]*$")]
Name = Annotated[Text, StringConstraints(min_length=1, max_length=200)]
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


def _storable(values: T) -> T:
    """JSON can spell half a character, which no reply could then give back."""
    try:
        has_nul = b"\\u0000" in json.dumps(values, ensure_ascii=False).encode().replace(b"\\\\", b"")
    except (UnicodeError, RecursionError):
        raise ValueError("holds text that is not valid Unicode, or is nested too deeply") from None
    if has_nul:
        raise ValueError("holds the character NUL, which no database can store")
    return values


def _with_storable_ranges(tuning: Tuning) -> Tuning:
    _storable(tuning.ranges)
    return tuning


Values = Annotated[dict[str, Any], AfterValidator(_storable)]


class Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Page(Schema, Generic[T]):
    items: list[T]
    total: int
    limit: int
    offset: int


class ExperimentRequest(Schema):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"preset": "demo", "grid": {"method.name": ["finetune", "edsr"]}}]},
    )

    name: Annotated[Text, StringConstraints(max_length=200)] | None = None
    preset: str = "demo"
    set: Values = {}
    """Options by dotted key, for every run that has them."""
    grid: Annotated[dict[str, list[Any]], AfterValidator(_storable)] = {}
    """Each combination of these values is a run."""
    seeds: list[Seed] | None = None
    tune: Annotated[Tuning, AfterValidator(_with_storable_ranges)] | None = None
    """Tunes every row on a validation split first, and then runs its best over the seeds."""


class PlannedRun(Schema):
    label: str
    command: str


class Disk(Schema):
    needed: int
    """An estimate, in bytes."""
    is_complete: bool
    """False if it leaves out a backbone whose size is not known beforehand."""
    free: int
    warning: str | None
    """If they will not fit. They can be launched all the same."""


class Plan(Schema):
    """What a request would launch, or why it would not."""

    problems: list[Problem] = []
    name: str | None = None
    runs: list[PlannedRun] = []
    curl: str | None = None
    seconds: float | None = None
    """An estimate of the time until all have ended, where runs of the same size have been made before."""
    disk: Disk | None = None
    warnings: list[str] = []
    file: str | None = None
    """The same as YAML, for `retentia run`."""
    ranges: dict[str, Space] = {}
    """What tuning would search, by method."""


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


class Request(Schema):
    model_config = ConfigDict(extra="forbid")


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
    options: AnalysisOptions
    stages: int
    """How many rows the run had when this was asked for."""
    status: Status
    activity: str | None
    waiting_for: str | None = None
    error: str | None
    result: dict[str, Any] | None = None
    """Its shape goes by the kind. Lists leave it out."""


class Dataset(Schema):
    id: str
    """Give it as `data.source`."""
    name: str
    owner: str
    kind: str
    path: str | None
    """Under the data root, if it was registered and not uploaded."""
    content_hash: str
    files: int
    bytes: int
    runs: int
    """That use it. While there are any, it cannot be deleted."""
    created_at: datetime
    options: dict[str, Any]
    """What has been chosen in its preview, by dotted key."""
    duplicate: bool = False
    """In the reply to an upload: it was here already."""


class NewSamples(Schema):
    """What has been added to one of a run's sources since the run read it."""

    source: str
    count: int
    first: list[str]
    """The ids of a few."""


class Registration(Request):
    path: SourceName


class PreviewRequest(Request):
    set: Values = {}
    """Options by dotted key, as in an experiment."""


class Glimpse(Schema):
    """A few of one task's samples."""

    labels: list[str]
    strip: str | None
    """The images side by side, as a data URL."""
    columns: list[str] | None
    rows: list[list[str]] | None


class Preview(Schema):
    """How a dataset would be read and split, or why it would not."""

    problems: list[Problem] = []
    inspection: Inspection | None = None
    glimpses: list[Glimpse] = []


class ExperimentSearch(Search):
    limit: int = Field(20, ge=1, le=200)
    offset: int = Field(0, ge=0, le=10**9)


class Description(Request):
    """What is left out stays as it is."""

    name: Name | None = None
    tags: list[Annotated[Text, StringConstraints(min_length=1, max_length=50, pattern=r"^[^,\x00]*$")]] | None = Field(
        None, max_length=20
    )
    notes: Annotated[Text, StringConstraints(max_length=10_000)] | None = None


class Experiment(Schema):
    id: str
    name: str
    owner: str
    """Empty if it was made with no user's login."""
    tags: list[str]
    notes: str
    status: Status
    """The liveliest of its runs' statuses."""
    request: ExperimentRequest
    created_at: datetime
    runs: list[RunSummary]


class Health(Schema):
    status: str = "ok"
    version: str
    workers: list[Worker]
    queued: int


class Choice(Schema):
    name: str
    title: str
    description: str


class Source(Choice):
    own: bool
    """Whether it is the user's, or is built in."""


class Part(PartInfo):
    available: bool
    """False for a plug-in's that no worker has at the moment. A run that needs it waits."""


class Catalog(Schema):
    presets: list[Choice]
    methods: list[Choice]
    objectives: list[Choice]
    sources: list[Source]
    parts: list[Part]
    """Every method, objective, selector, backbone, source, score and analysis, with its options."""
    plugin_failures: list[PluginFailure]
    data_root: str
    spec_schema: dict[str, Any] = Field(serialization_alias="schema")


class Login(Schema):
    name: Annotated[Text, StringConstraints(max_length=200)] = ""
    password: str = Field("", max_length=1000)
    token: str = Field("", max_length=1000)
    """The server's own, in place of a name and password."""
