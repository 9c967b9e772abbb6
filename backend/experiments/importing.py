"""Making an experiment's folder an experiment on the dashboard."""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from retentia.backend.accounts.permissions import check_may_change
from retentia.backend.catalog.json_schema import options_schema
from retentia.backend.http.callers import Caller
from retentia.backend.http.services import Services
from retentia.shared.db import events, experiments, jobs, parts
from retentia.shared.db.database import Now
from retentia.shared.db.tables import ExperimentRow, RunRow
from retentia.shared.errors import InputError, NotFound
from retentia.shared.experiments.folder import EVENTS, MANIFEST, ExperimentFolder
from retentia.shared.experiments.reports.of_folder import run_id, table_of
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.parts.catalog import PartInfo
from retentia.shared.results.result import Headline
from retentia.shared.storage.files import locked
from retentia.shared.storage.runs import SAMPLES


def take_in(folder: Path, services: Services, caller: Caller) -> str:
    """Adds the runs that are done and not here yet, all of them or none, and moves their files. Returns the id."""
    experiment = ExperimentFolder(folder)
    manifest, done = experiment.manifest, list(filter(experiment.is_done, experiment.manifest.runs))
    if not done:
        raise InputError("folder", "none of its runs has ended yet.")
    request, plugins = _checked(experiment, done)
    varied = {run_id(experiment, name): experiment.planned(name).varied for name in done}
    with services.database.writing() as session:
        known = session.get(ExperimentRow, manifest.id)
        check_may_change(caller, known.owner if known else caller.name)
        if not known:
            own = {"name": manifest.name[:200], "owner": caller.name, "created_at": session.scalar(select(Now()))}
            session.add(ExperimentRow(id=manifest.id, request=request, **own))
    with locked(services.settings.home / ".import.lock"), ExitStack() as undo:
        if not known:
            undo.callback(_remove, experiments.delete_experiment, manifest.id, services)
        for name in done:  # A transaction each: one long write would hold up every worker's lease.
            _add(experiment, name, services, undo)
        with services.database.writing() as session:
            experiments.get_experiment(session, manifest.id).request = request
            for key, labels in varied.items():  # What tells a run from the others changes as the grid grows.
                session.execute(update(RunRow).filter_by(id=key).values(varied=labels))
            parts.announce(session, plugins, replace=False)
        undo.pop_all()
    return manifest.id


def _checked(experiment: ExperimentFolder, done: list[str]) -> tuple[dict[str, Any], list[PartInfo]]:
    """Reads all that the server will, before anything is written. Returns the request, and the plug-ins' parts."""
    for name in done:
        experiment.check(name)
        list(experiment.events(name))
        with experiment.blaming(samples := experiment.folder(name) / SAMPLES):
            if samples.exists():
                json.loads(samples.read_bytes())
    with experiment.blaming(experiment.path / MANIFEST):
        table_of([experiment]).model_dump_json()
        plugins = [part for part in experiment.parts if part.code and options_schema(part.model) is not None]
        return ExperimentRequest.model_validate(experiment.manifest.request).model_dump(), plugins


def _add(experiment: ExperimentFolder, name: str, services: Services, undo: ExitStack) -> None:
    """Stores one run, unless it is here already, and tells `undo` how to take it out again."""
    key, planned = run_id(experiment, name), experiment.planned(name)
    history, result, ended = list(experiment.events(name)), experiment.result(name), experiment.ended(name)
    with services.database.reading() as session:
        if session.get(RunRow, key):
            return
    status = experiment.status(name)
    (experiment.folder(name) / EVENTS).unlink(missing_ok=True)
    services.storage.add(f"runs/{key}", experiment.folder(name))
    with services.database.writing() as session:
        row = session.get_one(ExperimentRow, experiment.manifest.id, with_for_update=True)
        if session.get(RunRow, key):  # Another of the API's processes has imported the same run meanwhile.
            return
        undo.callback(services.storage.remove, f"runs/{key}")
        undo.callback(_remove, experiments.delete_run, key, services)
        last = session.scalar(select(func.max(RunRow.position)).where(RunRow.experiment_id == row.id))
        run = experiments.add_run(session, key, row, 0 if last is None else last + 1, planned)
        events.append(session, run, history)
        if result:
            run.result, run.headline = result.model_dump(mode="json"), Headline.of(result).model_dump()
        run.last_recorded = len(history)
        jobs.set_status(session, run, status, ended.error if ended else None)


def _remove(delete: Callable[[Session, str], object], key: str, services: Services) -> None:
    with suppress(NotFound), services.database.writing() as session:
        delete(session, key)
