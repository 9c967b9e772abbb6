"""Runs: one spec, trained once."""

import time
from collections.abc import AsyncIterable, Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Path
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from retentia.backend.http.callers import Calling
from retentia.backend.http.schemas import Id, Limit, Offset, Page
from retentia.backend.http.services import Injected, Services
from retentia.backend.http.streams import After
from retentia.backend.runs import steering
from retentia.backend.runs.schemas import Curation, ForkRequest, NewSamples, Run, RunSummary
from retentia.backend.runs.views import run_detail, run_summaries
from retentia.shared.db import experiments
from retentia.shared.db.tables import RunRow
from retentia.shared.errors import Conflict, NotFound
from retentia.shared.results.events import Status
from retentia.shared.spec.data import AppendedTask
from retentia.shared.storage.runs import THUMBNAILS

router = APIRouter(prefix="/runs", tags=["runs"])

_UPLOAD_SECONDS = 15


def _existing(run_id: Id, services: Injected) -> RunRow:
    with services.database.reading() as session:
        return experiments.get_run(session, run_id)


Existing = Annotated[RunRow, Depends(_existing)]


@router.get("")
def list_runs(
    services: Injected, status: Status | None = None, limit: Limit = 50, offset: Offset = 0
) -> Page[RunSummary]:
    """Newest first."""
    chosen = [RunRow.status == status] if status else []
    with services.database.reading() as session:
        query = select(RunRow).where(*chosen).order_by(RunRow.created_at.desc(), RunRow.experiment_id, RunRow.position)
        items = run_summaries(session, session.scalars(query.limit(limit).offset(offset)).all())
        total = session.execute(select(func.count(RunRow.id)).where(*chosen)).scalar_one()
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/{run_id}")
def get_run(run_id: Id, services: Injected) -> Run:
    with services.database.reading() as session:
        return run_detail(session, experiments.get_run(session, run_id), services.storage)


@router.delete("/{run_id}", status_code=204)
def delete_run(run_id: Id, services: Injected) -> None:
    """Stops it, and removes it with its files."""
    with services.database.writing() as session:
        experiments.delete_run(session, run_id)
    services.storage.remove(f"runs/{run_id}")


@router.post("/{run_id}/pause")
def pause_run(run_id: Id, services: Injected) -> Run:
    """A running run is checkpointed at its next step, and gives up its slot."""
    return _steer(experiments.pause, run_id, services)


@router.post("/{run_id}/resume")
def resume_run(run_id: Id, services: Injected) -> Run:
    """Queues a paused or failed run again, from its last checkpoint."""
    return _steer(experiments.resume, run_id, services)


@router.post("/{run_id}/cancel")
def cancel_run(run_id: Id, services: Injected) -> Run:
    """Ends it for good. Its scores so far stay."""
    return _steer(experiments.cancel, run_id, services)


@router.post("/{run_id}/fork", status_code=201)
def fork_run(run_id: Id, services: Injected, request: ForkRequest | None = None) -> Run:
    """A new run in the same experiment, which shares this one's first tasks and then goes on with other options."""
    request = request or ForkRequest()
    return _queued(steering.fork(services, run_id, request.after_task, request.set), services)


@router.post("/{run_id}/append", status_code=201)
def append_task(run_id: Id, task: AppendedTask, services: Injected) -> Run:
    """A new run in the same experiment, which goes on from this completed one with one more task."""
    return _queued(steering.append(services, run_id, task), services)


@router.get("/{run_id}/new-samples")
def get_new_samples(run_id: Id, services: Injected) -> list[NewSamples]:
    """What has been added to its sources since it read them. Appending such a source takes only that."""
    return steering.new_samples(services, run_id)


@router.post("/{run_id}/curate")
def curate_memory(run_id: Id, curation: Curation, services: Injected) -> Run:
    """Edits the memory of a run that waits for it, and lets the run go on."""
    return _steer(lambda session, run: steering.curate(session, run, curation), run_id, services)


@router.post("/{run_id}/prune")
def prune_run(run: Existing, services: Injected) -> Run:
    """Frees disk, by keeping only its last checkpoint.

    Its scores all stay. It can then be forked only at its last task, and new analyses show only that encoder.
    """
    if run.status not in steering.ENDED_FOR_GOOD:
        raise Conflict(f"Run {run.id} is {run.status}. It can be pruned once it is completed or cancelled.")
    steering.prune(services, [run.id])
    return get_run(run.id, services)


@router.get("/{run_id}/events", response_class=EventSourceResponse)
async def follow_run(
    run: Existing, services: Injected, after: After, caller: Calling
) -> AsyncIterable[ServerSentEvent]:
    """From the start or from `Last-Event-ID`, until the run has ended."""
    async for event in services.feed.follow(run.experiment_id, run.id, after, caller.admitted_by):
        yield event


@router.get(
    "/{run_id}/thumbnails/{strip}", response_class=FileResponse, responses={200: {"content": {"image/png": {}}}}
)
def get_thumbnails(
    run: Existing, strip: Annotated[str, Path(pattern="^[0-9a-f]{16}$")], services: Injected
) -> FileResponse:
    """One task's stored samples side by side, by the id in a `memory` event."""
    file, deadline = f"{THUMBNAILS}/{strip}.png", time.monotonic() + _UPLOAD_SECONDS
    while not (path := services.storage.read(f"runs/{run.id}", only=file) / file).is_file():
        is_on_its_way = services.settings.storage_url and run.status == "running" and time.monotonic() < deadline
        if not is_on_its_way:  # An event does not wait for the upload.
            raise NotFound(f"Run {run.id} has no thumbnails {strip}.")
        time.sleep(0.25)
    return FileResponse(path, headers={"Cache-Control": "private, max-age=31536000, immutable"})


def _queued(run_id: str, services: Services) -> Run:
    run = get_run(run_id, services)
    services.jobs_changed.set()
    return run


def _steer(action: Callable[[Session, RunRow], None], run_id: str, services: Services) -> Run:
    with services.database.writing() as session:
        action(session, row := experiments.get_run(session, run_id, lock=True))
        run = run_detail(session, row, services.storage)
    services.jobs_changed.set()
    return run
