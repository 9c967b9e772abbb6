"""What a server's worker is asked to do to a model. It waits in a file and not in SQL, since it may name samples."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from retentia.shared.models.records import Decision

Kind = Literal["update", "adopt", "include", "labels", "erase", "pin", "classes", "demo"]


class Order(BaseModel):
    kind: Kind
    source: str | None = None
    """An update's or a pinned set's data, or the id of the run to adopt."""
    name: str | None = None
    """The batch's. With no `source`, it is that month of the demo."""
    set: dict[str, Any] = {}
    labels: dict[str, str | None] = {}
    ids: list[str] = []
    batches: list[str] = []
    uploads_of: list[str] | None = None
    """The users whose uploads an erasure may change. None is all of them."""
    include: str | int = ""
    decision: Decision | None = None


JOBS = "jobs"
DEMO_MONTHS = ("january", "february", "march")


def order_file(model: Path, job: str) -> Path:
    return model / JOBS / f"{job}.json"


def job_folder(model: Path, job: str) -> Path:
    """Where a job keeps its checkpoints. They hold samples, so the folder goes when the job ends."""
    return model / JOBS / job


def job_files(job: str) -> list[str]:
    """A job's order and checkpoints, within its model's folder. Both may hold what a later job is to erase."""
    return [str(place(Path(), job)) for place in (order_file, job_folder)]
