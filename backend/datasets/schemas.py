"""What the routes under /datasets take and give."""

from datetime import datetime
from typing import Any

from retentia.backend.http.schemas import Request
from retentia.shared.data.inspection import Inspection
from retentia.shared.errors import Problem
from retentia.shared.schemas import Schema, Values
from retentia.shared.spec.data import Source as SourceName


class DatasetUse(Schema):
    """An experiment that reads a dataset."""

    id: str
    name: str
    runs: int


class Dataset(Schema):
    id: str
    """Give it as `data.source`."""
    name: str
    owner: str
    kind: str
    path: str | None
    """Its path under the data root, if it was registered and not uploaded."""
    content_hash: str
    files: int
    bytes: int
    runs: int
    """How many runs use it. While there are any, it cannot be deleted."""
    experiments: list[DatasetUse]
    """Those that the runs belong to."""
    created_at: datetime
    options: dict[str, Any]
    """The options chosen in its preview, by dotted key."""
    duplicate: bool = False
    """True in the reply to an upload whose content was here already."""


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
