"""Experiments: a grid of runs."""

import shlex
from collections.abc import AsyncIterable, Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.backend.datasets.service import FILE_BODY, reading_options, received
from retentia.backend.experiments.estimate import estimate_disk, estimate_seconds
from retentia.backend.experiments.importing import take_in
from retentia.backend.experiments.options import options_of
from retentia.backend.experiments.schemas import (
    Description,
    DraftRequest,
    Experiment,
    ExperimentSearch,
    Plan,
    PlannedRun,
    RunOptions,
)
from retentia.backend.experiments.service import launch, on_gpus, with_dataset_options
from retentia.backend.experiments.views import curl_command, experiment_views
from retentia.backend.http.callers import Calling
from retentia.backend.http.schemas import Id, Page
from retentia.backend.http.services import Injected, Services
from retentia.backend.http.streams import After
from retentia.backend.runs import steering
from retentia.backend.runs.commands import train_command
from retentia.shared.data.archive import unpack
from retentia.shared.data.isolation import in_reader
from retentia.shared.db import experiments, workers
from retentia.shared.db.accounts import named
from retentia.shared.db.search import find
from retentia.shared.db.tables import ExperimentRow, RunRow
from retentia.shared.errors import Conflict, InputError
from retentia.shared.experiments.file import Source, as_yaml
from retentia.shared.experiments.labels import label_of
from retentia.shared.experiments.planning import default_name, plan
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.experiments.tuning import is_untuned, space_of, trial_number

router = APIRouter(prefix="/experiments", tags=["experiments"])


@router.post("", status_code=201)
def create_experiment(request: ExperimentRequest, http: Request, services: Injected, caller: Calling) -> Experiment:
    """Checks every run against its data, then queues them all."""
    return _recorded(launch(request, services, caller.name), http)


@router.post("/plan")
def plan_experiment(request: ExperimentRequest, http: Request, services: Injected) -> Plan:
    """Makes the same checks, and queues nothing."""
    settings, places, parts = services.settings, services.storage.places, services.parts()
    try:
        runs = plan(with_dataset_options(request, services), places, parts)
    except InputError as error:
        return Plan(problems=error.problems)
    planned = []
    for run in runs:
        method, files = run.spec.method.name, settings.plugins if run.plugins else []
        # Named after the whole spec, so that only the very same run ever comes back to the folder.
        out = f"{method}-{sha256(ascii(run.spec.flat()).encode()).hexdigest()[:8]}"
        command = train_command(request.preset, run.values, run.spec.data, places, out, parts, files)
        planned.append(PlannedRun(label=label_of(method, run.varied, parts, run.spec), command=shlex.join(command)))
    with services.database.reading() as session:
        seconds = estimate_seconds(session, specs := [run.spec for run in runs])
        disk = estimate_disk(session, specs, parts, settings)
        warnings = on_gpus(request.preset, runs, workers.alive(session))[1]
    untuned = [
        f"{label_of(run.spec.method.name, {}, parts, run.spec)} has nothing to search, so it gets no trials."
        for run in runs
        if is_untuned(run.varied)
    ]
    curl = curl_command(request, str(http.url_for("create_experiment")), http.state.caller.needs_token)
    return Plan(
        name=request.name or default_name(request, runs, places, parts),
        runs=planned,
        curl=curl,
        seconds=seconds,
        disk=disk,
        warnings=[*warnings, *dict.fromkeys(untuned)],
        file=as_yaml(request),
        ranges={
            run.spec.method.name: space_of(run, request.tune, parts)
            for run in runs
            if request.tune and trial_number(run.varied) == 1
        },
    )


@router.post("/options")
def list_options(request: DraftRequest, services: Injected) -> RunOptions:
    """The options that its runs have, with their defaults and tuning ranges. It answers for a wrong request too."""
    return options_of(request, reading_options(request.set.get("data.source"), services), services.parts())


@router.post("/file", openapi_extra=FILE_BODY)
async def read_experiment_file(request: Request) -> ExperimentRequest:
    """The request that an experiment's YAML file, as the body, stands for. Its plug-ins are not loaded."""
    return (await run_in_threadpool(Source("The file", await request.body()).read)).request


@router.post("/import", status_code=201, openapi_extra=FILE_BODY)
async def import_experiment(request: Request, services: Injected, caller: Calling) -> Experiment:
    """The body is a tar of a folder that `retentia run` has filled. Runs that are here already stay as they are."""

    def take(archive: Path) -> Experiment:
        in_reader(archive, unpack, archive, folder := archive.with_name("content"))
        return get_experiment(take_in(folder, services, caller), services)

    async with received(request, "experiment.tar", services) as archive:
        return _recorded(await run_in_threadpool(take, archive), request)


@router.get("")
def list_experiments(services: Injected, search: Annotated[ExperimentSearch, Query()]) -> Page[Experiment]:
    """Newest first."""
    with services.database.reading() as session:
        found = find(session, search)
        shown = found[search.offset : search.offset + search.limit]
        rows = session.scalars(select(ExperimentRow).where(ExperimentRow.id.in_(shown)))
        items = experiment_views(session, sorted(rows, key=lambda row: shown.index(row.id)))
    return Page(items=items, total=len(found), limit=search.limit, offset=search.offset)


@router.get("/{experiment_id}")
def get_experiment(experiment_id: Id, services: Injected) -> Experiment:
    with services.database.reading() as session:
        return experiment_views(session, [experiments.get_experiment(session, experiment_id)])[0]


@router.patch("/{experiment_id}")
def describe_experiment(experiment_id: Id, description: Description, services: Injected) -> Experiment:
    """Renames it, or sets its tags or its notes."""
    with services.database.writing() as session:
        row = experiments.get_experiment(session, experiment_id)
        for name, value in description.model_dump(exclude_none=True).items():
            setattr(row, name, list(dict.fromkeys(value)) if name == "tags" else value)
        return experiment_views(session, [row])[0]


@router.delete("/{experiment_id}", status_code=204)
def delete_experiment(experiment_id: Id, services: Injected) -> None:
    """Stops its runs, and removes them with their files."""
    with services.database.writing() as session:
        run_ids = experiments.delete_experiment(session, experiment_id)
    for run_id in run_ids:
        services.storage.remove(f"runs/{run_id}")


@router.post("/{experiment_id}/pause")
def pause_experiment(experiment_id: Id, services: Injected) -> Experiment:
    """Pauses each of its runs that is queued or running."""
    return _steer(experiments.pause, experiment_id, services)


@router.post("/{experiment_id}/resume")
def resume_experiment(experiment_id: Id, services: Injected) -> Experiment:
    """Queues its paused and failed runs again. Those that wait to be curated go on waiting."""

    def resume(session: Session, run: RunRow) -> None:
        if not run.curating:
            experiments.resume(session, run)

    return _steer(resume, experiment_id, services)


@router.post("/{experiment_id}/cancel")
def cancel_experiment(experiment_id: Id, services: Injected) -> Experiment:
    """Cancels each of its runs that has not ended."""
    return _steer(experiments.cancel, experiment_id, services)


@router.post("/{experiment_id}/prune")
def prune_experiment(experiment_id: Id, services: Injected) -> Experiment:
    """Prunes each of its runs that is completed or cancelled."""
    experiment = get_experiment(experiment_id, services)
    steering.prune(services, [run.id for run in experiment.runs if run.status in steering.ENDED_FOR_GOOD])
    return experiment


def _recorded(experiment: Experiment, request: Request) -> Experiment:
    request.state.detail = f"{named('experiment', experiment.id, experiment.name)}, runs: {len(experiment.runs):,}"
    return experiment


def _steer(action: Callable[[Session, RunRow], None], experiment_id: str, services: Services) -> Experiment:
    """In one transaction, so that a slot which one run frees cannot start the next."""
    with services.database.writing() as session:
        for run in experiments.runs_of(session, [experiment_id], lock=True):
            with suppress(Conflict):
                action(session, run)
    services.jobs_changed.set()
    return get_experiment(experiment_id, services)


def _existing(experiment_id: Id, services: Injected) -> str:
    """A dependency, since a stream that has begun can no longer answer 404."""
    with services.database.reading() as session:
        return experiments.get_experiment(session, experiment_id).id


@router.get("/{experiment_id}/events", response_class=EventSourceResponse)
async def follow_experiment(
    existing: Annotated[str, Depends(_existing)], services: Injected, after: After, caller: Calling
) -> AsyncIterable[ServerSentEvent]:
    """Every run's events, from the start or from `Last-Event-ID`, until every run has ended."""
    async for event in services.feed.follow(existing, None, after, caller.admitted_by):
        yield event
