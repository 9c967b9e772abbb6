"""What the routes under /models take and give."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from retentia.backend.http.schemas import Request
from retentia.shared.models.jobs import Kind
from retentia.shared.models.records import BatchScore, Erasure, History, PinnedSet, Policy, Unused, Verdict
from retentia.shared.results.events import Concluded, Losses, Progress, Status
from retentia.shared.schemas import Name, Schema, Text, Values
from retentia.shared.spec import Spec
from retentia.shared.spec.data import Source

MOST_ROWS = 10_000
SampleId = Annotated[str, StringConstraints(max_length=2000)]
Label = Annotated[Text, StringConstraints(max_length=200)]


class ModelRequest(Request):
    name: Name | None = None
    preset: str = "pretrained"
    set: Values = {}
    """A run's options by dotted key, and those of `policy.`."""
    run_id: Annotated[Text, StringConstraints(max_length=100)] | None = None
    """In place of a preset: a completed run, whose encoder, memory and samples become the first version."""
    demo: bool = False
    """In place of a preset: a small model that goes on to learn three months of digits."""


class ModelChanges(Request):
    """What is left out stays as it is."""

    name: Name | None = None
    policy: Values = {}


class UpdateRequest(Request):
    source: Source
    """A dataset's id, or a path under the data root."""
    name: Text | None = None
    """The batch's, with which its samples' ids begin. By default the source's own."""
    set: Values = {}
    """For this update alone: `train.` and `augment.` options, and how the files are read."""


class Unpinning(Request):
    name: SampleId


class ClassName(Request):
    name: Annotated[Text, StringConstraints(max_length=2000)]
    """The class's."""


class Renaming(ClassName):
    to: Label


class Threshold(ClassName):
    threshold: float | None
    """The chance from which it is answered, and below which it is not. Null takes it away."""


class Promotion(Request):
    version: int


class Labels(Request):
    labels: dict[SampleId, Label | None] = Field(min_length=1)
    """By id. A new name is a new class, and null takes a label away."""


class Sitting(Request):
    labels: dict[SampleId, Label | None] = {}
    right: list[SampleId] = []
    """Suspects whose labels are right."""
    skipped: list[SampleId] = []
    """Samples that are not to be offered again."""


class TrueLabels(Request):
    labels: dict[SampleId, Label | bool | int | float] = Field(min_length=1, max_length=MOST_ROWS)
    """By the `answer_id` of predictions."""


class ErasureRequest(Request):
    ids: list[SampleId] = []
    batches: list[SampleId] = []
    keep_uploads: bool = False
    """Otherwise they are removed from the model's uploads too, and an erased batch's upload is deleted."""


class Inclusion(Request):
    batch: SampleId | int
    """A batch's name, or the number of the version that brought it or that saved the labels."""


class Readmission(Request):
    ids: list[SampleId] | None = None
    """As they were erased. By default all."""


class Dropping(Request):
    versions: list[int] = Field(min_length=1)


class Questions(Request):
    rows: list[Values] = Field([], max_length=MOST_ROWS)
    """For a model of a table: each by its columns' names."""
    texts: list[str | None] = Field([], max_length=MOST_ROWS)
    """For a model of text."""
    vectors: list[list[float | None]] = Field([], max_length=MOST_ROWS)
    """For a model of vectors."""
    ids: list[SampleId] = Field([], max_length=MOST_ROWS)
    """For neighbours: samples of the model's own."""


class ModelJob(Schema):
    id: str
    model_id: str
    kind: Kind
    status: Status
    activity: str | None
    waiting_for: str | None = None
    error: str | None
    created_at: datetime
    progress: Progress | None = None
    distance: str | None = None
    """How far its batch lies from what the model knows."""
    losses: list[Losses] = []
    result: Concluded | None = None
    source: str | None = None
    """What it was given to read: a dataset's id, a path under the data root, or a run's id."""
    dataset_name: str | None = None
    """If that is a dataset which is still there."""
    upload: str | None = None
    """The id of the upload that it read, while that is still there."""
    upload_owner: str = ""
    erasure: Erasure | None = None
    changed_uploads: list[str] = []
    deleted_uploads: list[str] = []
    remaining: list[str] = []
    """Where else the erased samples may be, outside the model."""


class VersionSummary(Schema):
    number: int
    parent: int | None
    created_at: datetime
    verdict: Verdict
    ship: bool
    batch: str | None
    decision: str | None
    added: int
    labelled: int
    accuracy: float | None
    before: BatchScore | None
    moved: bool
    """Whether its encoder differs from its parent's."""
    is_dropped: bool


class Need(Schema):
    kind: Literal["version", "job", "folder", "drift"]
    title: str
    text: str
    version: int | None = None


class ModelSummary(Schema):
    id: str
    name: str
    owner: str
    created_at: datetime
    problem: str | None = None
    """Why its folder cannot be read."""
    preset: str | None = None
    modality: str | None = None
    live: int | None = None
    tip: int | None = None
    """The version that the next update builds on, and that the figures below are of."""
    samples: int = 0
    labelled: int = 0
    classes: list[str] = []
    accuracy: float | None = None
    is_busy: bool = False
    needs: list[Need] = []
    """Why it needs a person."""


class Model(ModelSummary):
    spec: Spec
    policy: Policy
    versions: list[VersionSummary]
    history: History
    batches: dict[str, int]
    """How many samples each has, in the last version that has it."""
    erasures: int
    """How many there have been."""
    banned: int
    """How many erased samples later batches leave out."""
    unused: list[Unused]
    """What is stored and can be included, since its version was held or rolled back."""
    pins: list[PinnedSet]
    columns: list[str]
    """The headings of its samples' `cells`."""
    categories: dict[str, list[str]]
    """Of each of a table's columns that has them, up to 200."""
    jobs: list[ModelJob]
    """The last few, newest first."""


def either_body(json: type[Request]) -> dict[str, Any]:
    """The OpenAPI of a route that takes JSON, a file, or a form of files."""
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"files": {"type": "array", "items": file}}}
    kinds = {
        "application/json": json.model_json_schema(),
        "application/octet-stream": file,
        "multipart/form-data": form,
    }
    return {"requestBody": {"required": True, "content": {kind: {"schema": own} for kind, own in kinds.items()}}}
