"""Experiments: a grid of runs."""

import shlex
import shutil
from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import func, select

from retentia.backend import steering
from retentia.backend.commands import curl_command, train_command
from retentia.backend.estimate import estimate_disk, estimate_seconds
from retentia.backend.feed import After
from retentia.backend.planning import default_name, plan, with_dataset_options
from retentia.backend.schemas import (
    Experiment,
    ExperimentRequest,
    Id,
    Limit,
    Offset,
    Page,
    Plan,
    PlannedRun,
)
from retentia.backend.services import Injected, Services
from retentia.backend.views import experiment_views, label_of
from retentia.shared.errors import InputError
from retentia.shared.store import experiments
from retentia.shared.store.tables import ExperimentRow

router = APIRouter(prefix="/experiments", tags=["experiments"])


def launch(request: ExperimentRequest, services: Services) -> Experiment:
    request = with_dataset_options(request, services)
    runs = plan(request, places := services.settings.places, parts := services.parts())
    with services.database.writing() as session:
        row = experiments.create(
            session, request.name or default_name(request, runs, places, parts), request.model_dump(), runs
        )
        (created,) = experiment_views(session, [row])
    services.reconciler.nudge()
    return created


@router.post("", status_code=201)
def create_experiment(request: ExperimentRequest, services: Injected) -> Experiment:
    """Checks every run against its data, then queues them all."""
    return launch(request, services)


@router.post("/plan")
def plan_experiment(request: ExperimentRequest, http: Request, services: Injected) -> Plan:
    """Makes the same checks, and queues nothing."""
    settings, places, parts = services.settings, services.settings.places, services.parts()
    try:
        runs = plan(with_dataset_options(request, services), places, parts)
    except InputError as error:
        return Plan(problems=error.problems)
    planned = []
    for number, run in enumerate(runs, 1):
        method, files = run.spec.method.name, settings.plugins if run.plugins else []
        command = train_command(request.preset, run.values, run.spec.data, places, f"{number}-{method}", parts, files)
        planned.append(PlannedRun(label=label_of(method, run.varied, parts), command=shlex.join(command)))
    with services.database.reading() as session:
        seconds = estimate_seconds(session, specs := [run.spec for run in runs])
        disk = estimate_disk(session, specs, parts, settings.home)
    curl = curl_command(request, str(http.url_for("create_experiment")), services.settings.token is not None)
    return Plan(
        name=request.name or default_name(request, runs, places, parts),
        runs=planned,
        curl=curl,
        seconds=seconds,
        disk=disk,
    )


@router.get("")
def list_experiments(services: Injected, limit: Limit = 20, offset: Offset = 0) -> Page[Experiment]:
    """Newest first."""
    with services.database.reading() as session:
        query = select(ExperimentRow).order_by(ExperimentRow.created_at.desc(), ExperimentRow.id)
        items = experiment_views(session, session.scalars(query.limit(limit).offset(offset)).all())
        total = session.execute(select(func.count(ExperimentRow.id))).scalar_one()
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/{experiment_id}")
def get_experiment(experiment_id: Id, services: Injected) -> Experiment:
    with services.database.reading() as session:
        return experiment_views(session, [experiments.get_experiment(session, experiment_id)])[0]


@router.delete("/{experiment_id}", status_code=204)
def delete_experiment(experiment_id: Id, services: Injected) -> None:
    """Stops its runs, and removes them with their files."""
    with services.database.writing() as session:
        run_ids = experiments.delete_experiment(session, experiment_id)
    for run_id in run_ids:
        shutil.rmtree(services.settings.run_folder(run_id), ignore_errors=True)


@router.post("/{experiment_id}/prune")
def prune_experiment(experiment_id: Id, services: Injected) -> Experiment:
    """Prunes each of its runs that is completed or cancelled."""
    experiment = get_experiment(experiment_id, services)
    steering.prune(services, [run.id for run in experiment.runs if run.status in steering.ENDED_FOR_GOOD])
    return experiment


def _existing(experiment_id: Id, services: Injected) -> str:
    """A dependency, since a stream that has begun can no longer answer 404."""
    with services.database.reading() as session:
        return experiments.get_experiment(session, experiment_id).id


@router.get("/{experiment_id}/events", response_class=EventSourceResponse)
async def follow_experiment(
    existing: Annotated[str, Depends(_existing)], services: Injected, after: After
) -> AsyncIterable[ServerSentEvent]:
    """Every run's events, from the start or from `Last-Event-ID`, until every run has ended."""
    async for event in services.feed.follow(existing, None, after):
        yield event
