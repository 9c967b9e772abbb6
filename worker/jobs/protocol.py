"""How a job's process and its supervisor talk to each other.

Standard input brings the `Job`, then a line for each renewal of the lease. Standard output carries events as JSON
lines, and last an `Ending`. Before it makes a change that users see, the process writes the line `CONFIRM`, and waits
until the same line comes back.
"""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from retentia.shared.jobs import Kind
from retentia.shared.paths import DataPaths

CONFIRM = "confirm"


class Job(BaseModel):
    id: str
    kind: Kind
    folder: Path
    """The run's, or the model's."""
    options: dict[str, Any] = {}
    """A run's spec, or an analysis's options. A model's job has its order in the model's folder."""
    stages: int | None = None
    """How many of its run's stages an analysis covers."""
    places: DataPaths
    database_url: str | None = None
    """Of a server, whose uploads an erasure reaches."""
    plugins: list[str] = []
    loggers: list[str] = []
    token: int = 0
    """The lease's fencing token."""
    lease_seconds: float | None = None
    """None with no server. The process still ends with its supervisor, whose pipe then closes."""
