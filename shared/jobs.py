"""What the API, SQL and the workers all mean by a job, a lane and a slot."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

Kind = Literal["run", "analysis", "model"]
Lane = Literal["runs", "analyses", "updates", "labels"]
"""Each has a slot of its own on every worker, so that short work never waits behind long work."""
Requested = Literal["pause", "cancel"]
Outcome = Literal["completed", "stopped", "curating", "failed", "crashed"]

MAX_CRASHES = 3
"""In a row, with no progress between them. A job that was asked to stop has not crashed."""
ON_CPU = "RETENTIA_ON_CPU"
"""Set in the environment of a job that is to leave the GPUs alone, whatever its spec says."""


class LeaseLost(Exception):
    """The job has gone to another worker, or has been cancelled or deleted."""


class Needs(NamedTuple):
    lane: str
    device: str
    plugins: str
    """The KIND:NAME of each plug-in's part, with spaces between."""


@dataclass(frozen=True)
class Slot:
    """Room for one job at a time."""

    lanes: Sequence[Lane] = ("runs",)
    devices: Collection[str] = ("cpu",)
    environment: dict[str, str] = field(default_factory=dict)
    gpu: str | None = None
    """Slots with the same one work at once only on small runs."""
    admits: Callable[[str, Mapping[str, Any]], bool] | None = None
    """For now, it takes the next job only if that is a run whose id and spec pass this."""

    def meets(self, needs: Needs, plugins: Collection[str]) -> bool:
        has_device = needs.device == "auto" or needs.device in self.devices
        return needs.lane in self.lanes and has_device and set(needs.plugins.split()) <= set(plugins)


class Ending(BaseModel):
    """How one attempt at a job ended."""

    outcome: Outcome
    error: str | None = None
    cause: Literal["divergence", "files"] | None = None
    """Of a failure, where that tells whether trying again could help: with files, once they are mended; never after a
    divergence."""

    def for_good(self) -> "Ending":
        """The failure that the last of `MAX_CRASHES` crashes is."""
        return Ending(outcome="failed", error=f"It broke off {MAX_CRASHES} times in a row. {self.error}")
