"""What a server's worker is asked to do to a model. It waits in a file and not in SQL, since it may name samples."""

import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

Kind = Literal["update", "adopt", "include", "labels", "erase"]


class Order(BaseModel):
    kind: Kind
    source: str | None = None
    """An update's data, or the id of the run to adopt."""
    name: str | None = None
    """The batch's. With no `source`, it is that month of the demo."""
    set: dict[str, Any] = {}
    labels: dict[str, str | None] = {}
    ids: list[str] = []
    batches: list[str] = []
    uploads_of: list[str] | None = None
    """The users whose uploads an erasure may change. None is all of them."""
    include: str | int = ""


DEMO_MONTHS = ("january", "february", "march")


def order_file(model: Path, job: str) -> Path:
    return model / "jobs" / f"{job}.json"


def job_folder(model: Path, job: str) -> Path:
    """Where a job keeps its checkpoints. They hold samples, so the folder goes when the job ends."""
    return model / "jobs" / job


def jobs_with_files(model: Path) -> set[str]:
    return {path.stem for path in (model / "jobs").glob("[!.]*")}


def discard_job_files(model: Path, job: str) -> None:
    """The order and the checkpoints of a job that has ended. Both may hold what a later job is to erase."""
    order_file(model, job).unlink(missing_ok=True)
    shutil.rmtree(job_folder(model, job), ignore_errors=True)
