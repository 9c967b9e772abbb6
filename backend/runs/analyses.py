"""Looking inside a run, and taking its encoder away."""

import json
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter
from fastapi import Path as PathParameter
from fastapi.responses import FileResponse
from sqlalchemy.orm import Session

from retentia.backend.accounts.permissions import check_may_change
from retentia.backend.http.callers import Calling
from retentia.backend.http.schemas import Id
from retentia.backend.http.services import Injected, Services
from retentia.backend.runs.schemas import Analysis
from retentia.backend.runs.views import boundaries_of, waiting_for
from retentia.shared.db import analyses, experiments, jobs, workers
from retentia.shared.db.tables import AnalysisRow
from retentia.shared.errors import Conflict, InputError, NotFound
from retentia.shared.experiments.planning import confined_source, outline_of
from retentia.shared.parts.analyses import RESULT, AnalysisOptions
from retentia.shared.parts.catalog import Kind, Parts
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.overrides import problems_under
from retentia.shared.spec.rules import modality_of
from retentia.shared.storage.runs import ANALYSES

router = APIRouter(tags=["analyses"])

FileName = Annotated[str, PathParameter(pattern=r"^\w[^/\\\x00]*$", max_length=100)]


@router.post("/runs/{run_id}/analyses", status_code=202)
def request_analysis(run_id: Id, options: AnalysisOptions, services: Injected, caller: Calling) -> Analysis:
    """Of the tasks that the run has finished so far. Asked again, it gives the same analysis, to a viewer too."""
    parts = services.parts()
    with services.database.reading() as session:
        run = experiments.get_run(session, run_id)
        modality, part = modality_of(Spec.model_validate(run.spec), parts), parts.choose("analysis", options.kind)
    if (needed := part.facts.get("modality", modality)) != modality:
        raise InputError("kind", f"{part.name} needs {needed}, and this run has learned {modality}.")
    with problems_under():
        asked = part.model.model_validate(options.model_dump()).model_dump(mode="json")
    used: list[tuple[Kind, str]] = [("analysis", part.name)]
    if part.name == "transfer":
        asked["sources"] = [_scorable(source, services, parts) for source in asked["sources"]]
        used += [("source", source) for source in asked["sources"]]
    plugins = dict.fromkeys([*run.plugins.split(), *parts.plugins_among(used)])
    if not (stages := max(boundaries_of(run_id, services.storage), default=0)):
        raise Conflict(f"Run {run_id} has not finished its first task, so there is nothing to look at yet.")
    with services.database.writing() as session:
        experiments.get_run(session, run_id, lock=True)
        if not analyses.find(session, run_id, asked, stages, part.code):
            check_may_change(caller, caller.name)
        analysis = _view(session, analyses.request(session, run_id, asked, stages, plugins, part.code, caller.name))
    services.jobs_changed.set()
    return analysis


@router.get("/runs/{run_id}/analyses")
def list_analyses(run_id: Id, services: Injected) -> list[Analysis]:
    """Newest first."""
    with services.database.reading() as session:
        return [_view(session, row) for row in analyses.of_run(session, experiments.get_run(session, run_id).id)]


@router.get("/analyses/{analysis_id}")
def get_analysis(analysis_id: Id, services: Injected) -> Analysis:
    with services.database.reading() as session:
        analysis = _view(session, row := analyses.get(session, analysis_id))
    if row.status == "completed":
        analysis.result = json.loads(_file(row, RESULT, services).read_bytes())
    return analysis


@router.post("/analyses/{analysis_id}/cancel")
def cancel_analysis(analysis_id: Id, services: Injected) -> Analysis:
    """Frees its slot. One that has ended stays as it is."""
    with services.database.writing() as session:
        jobs.revoke(session, row := analyses.get(session, analysis_id))
        return _view(session, row)


@router.get(
    "/analyses/{analysis_id}/files/{name}", response_class=FileResponse, responses={200: {"content": {"*/*": {}}}}
)
def get_analysis_file(analysis_id: Id, name: FileName, services: Injected) -> FileResponse:
    with services.database.reading() as session:
        row = analyses.get(session, analysis_id)
    return FileResponse(_file(row, name, services), filename=name)


def _view(session: Session, row: AnalysisRow) -> Analysis:
    analysis = Analysis.model_validate(row, from_attributes=True)
    if row.status == "queued":
        analysis.waiting_for = waiting_for(row, workers.alive(session))
    return analysis


def _file(row: AnalysisRow, name: str, services: Services) -> Path:
    path = services.storage.read(f"runs/{row.run_id}", only=(file := f"{ANALYSES}/{row.id}/{name}")) / file
    if row.status != "completed" or not path.is_file():
        raise NotFound(f"Analysis {row.id} is {row.status}, and has no {name}.")
    return path


def _scorable(source: str, services: Services, parts: Parts) -> str:
    places = services.storage.places
    found = outline_of(DataOptions(source=(source := confined_source(source, places, parts))), places, parts)
    if found.is_known and (found.modality != "images" or not found.classes):
        raise InputError("sources", f"{source} has no labelled images to score on. Choose another.")
    return source
