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
from retentia.shared.storage.runs import LOG

CONFIRM = "confirm"


class Job(BaseModel):
    id: str
    kind: Kind
    folder: Path
    """The run's, or the model's."""
    options: dict[str, Any] = {}
    """A run's spec, or an analysis's options. A model's job has its order in the model's folder."""
    experiment: str | None = None
    """What a run has in common with those that it may share its first task with."""
    shares_gpu: bool = False
    """Whether other runs may be put beside it."""
    stages: int | None = None
    """How many of its run's stages an analysis covers."""
    places: DataPaths
    settings: dict[str, Any] = {}
    """A server's, if it is a server's job."""
    plugins: list[str] = []
    loggers: list[str] = []
    token: int = 0
    """The lease's fencing token."""
    lease_seconds: float | None = None
    """None with no server. The process still ends with its supervisor, whose pipe then closes."""

    @property
    def key(self) -> str:
        """Its folder's, in a server's storage."""
        return "/".join(self.folder.parts[-2:])

    @property
    def is_remote(self) -> bool:
        """Whether its folder is a working copy of one in an object store, in a folder of this attempt's own."""
        return bool(self.settings.get("storage_url"))

    @property
    def log(self) -> Path:
        """A working copy's lies outside it, and is added to the stored one when the attempt ends."""
        return (self.folder.parents[1] if self.is_remote else self.folder) / LOG
