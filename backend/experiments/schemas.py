"""What the routes under /experiments take and give."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from retentia.backend.http.schemas import (
    Request,
)
from retentia.backend.runs.schemas import RunSummary
from retentia.shared.db.search import Search
from retentia.shared.errors import Problem
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.results.events import Status
from retentia.shared.schemas import Name, Schema, Text, Values, storable
from retentia.shared.spec.tuning import Space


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


class DraftRequest(Schema):
    """An experiment's request, which may still be wrong."""

    preset: str = "demo"
    set: Values = {}
    grid: Annotated[dict[str, list[Any]], AfterValidator(storable)] = {}
    tune: Values | None = None


class ChosenParts(Schema):
    kind: str
    chosen_by: str
    """The option that names them."""
    names: list[str]


class Default(Schema):
    value: Any
    parts: list[str]
    """Where the runs differ in it, the titles of the parts that it goes with."""


class SearchRange(Schema):
    """What tuning would try for one option of one method."""

    method: str
    key: str
    spaces: list[Default]
    """Each is `{low, high, log}`, a list of choices, or null if the option is left alone."""
    first: list[Default]
    """The first trial's value."""


class RunOptions(Schema):
    """The options that a request's runs have."""

    parts: list[ChosenParts]
    defaults: dict[str, list[Default]]
    """By dotted key, what holds where the request does not set it."""
    of_dataset: dict[str, Any]
    """The defaults that were chosen on the page of its dataset."""
    ranges: list[SearchRange]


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
