"""Making an experiment's folder an experiment on the dashboard."""

import shutil
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import func, select

from retentia.backend.accounts.permissions import check_may_change
from retentia.backend.catalog.json_schema import options_schema
from retentia.backend.http.callers import Caller
from retentia.backend.http.services import Services
from retentia.shared.db import events, experiments, jobs, parts
from retentia.shared.db.database import Now
from retentia.shared.db.tables import ExperimentRow, RunRow
from retentia.shared.errors import InputError
from retentia.shared.experiments.folder import EVENTS, ExperimentFolder
from retentia.shared.experiments.reports.of_folder import run_id
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.results.result import Headline


def take_in(folder: Path, services: Services, caller: Caller) -> str:
    """The runs that are done and not here yet, whose files it moves. Returns the experiment's id."""
    experiment = ExperimentFolder(folder)
    if not (done := list(filter(experiment.is_done, experiment.manifest.runs))):
        raise InputError("folder", "none of its runs has ended yet.")
    try:
        request = ExperimentRequest.model_validate(experiment.manifest.request)
        plugins = [part for part in experiment.parts if part.code and options_schema(part.model) is not None]
        for name in done:  # One at a time, so that no write is long.
            _add(experiment, name, request, services, caller)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError("folder", f"it is damaged: {str(error).splitlines()[0]}") from None
    with services.database.writing() as session:
        parts.announce(session, plugins, replace=False)
    return experiment.manifest.id


def _add(
    experiment: ExperimentFolder, name: str, request: ExperimentRequest, services: Services, caller: Caller
) -> None:
    manifest, key, planned = experiment.manifest, run_id(experiment, name), experiment.planned(name)
    told, result, ended = list(experiment.events(name)), experiment.result(name), experiment.ended(name)
    with services.database.writing() as session:
        if (row := session.get(ExperimentRow, manifest.id, with_for_update=True)) is None:
            now = session.scalar(select(Now()))
            session.add(
                row := ExperimentRow(
                    id=manifest.id, name=manifest.name[:200], request={}, owner=caller.name, created_at=now
                )
            )
        check_may_change(caller, row.owner)
        row.request = request.model_dump()
        if known := session.get(RunRow, key):
            known.varied = planned.varied
            return
        last = session.scalar(select(func.coalesce(func.max(RunRow.position), -1)).filter_by(experiment_id=row.id))
        run = experiments.add_run(session, key, row, (-1 if last is None else last) + 1, planned)
        events.append(session, run, told)
        if result:
            run.result, run.headline = result.model_dump(mode="json"), Headline.of(result).model_dump()
        run.last_recorded = len(told)
        jobs.set_status(session, run, experiment.status(name), ended.error if ended else None)
        shutil.rmtree(target := services.settings.run_folder(key), ignore_errors=True)
        target.parent.mkdir(exist_ok=True)
        experiment.folder(name).rename(target)
        (target / EVENTS).unlink(missing_ok=True)
