"""Looking inside a run, and taking its encoder away."""

import json
from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse

from retentia.backend.planning import confined_source
from retentia.backend.schemas import Analysis, Id
from retentia.backend.services import Injected, Services
from retentia.shared.analyses import NEED_IMAGES, RESULT, AnalysisOptions, TransferOptions
from retentia.shared.data.reading import outline
from retentia.shared.errors import InputError
from retentia.shared.runs import ANALYSES, boundary_files
from retentia.shared.spec.data import DataOptions
from retentia.shared.store import analyses, experiments
from retentia.shared.store.tables import AnalysisRow

router = APIRouter(tags=["analyses"])

FileName = Literal["encoder.pt2", "encoder.safetensors", "embeddings.parquet", "inputs.json", "sheet.png"]


@router.post("/runs/{run_id}/analyses", status_code=202)
def request_analysis(run_id: Id, options: AnalysisOptions, services: Injected) -> Analysis:
    """Of the tasks that the run has finished so far. Asked again, it gives the same analysis."""
    with services.database.reading() as session:
        is_table = experiments.get_run(session, run_id).spec["model"]["backbone"] == "mlp"
    if is_table and options.kind in NEED_IMAGES:
        raise InputError("kind", f"{options.kind} needs images, and this run has learned tables.")
    if isinstance(options, TransferOptions):
        options = options.model_copy(update={"sources": [_scorable(source, services) for source in options.sources]})
    if not (stages := max(boundary_files(services.settings.run_folder(run_id)), default=0)):
        raise experiments.Conflict(f"Run {run_id} has not finished its first task, so there is nothing to look at yet.")
    with services.database.writing() as session:
        experiments.get_run(session, run_id, lock=True)
        return _view(analyses.request(session, run_id, options.model_dump(), stages))


@router.get("/runs/{run_id}/analyses")
def list_analyses(run_id: Id, services: Injected) -> list[Analysis]:
    """Newest first."""
    with services.database.reading() as session:
        return [_view(row) for row in analyses.of_run(session, experiments.get_run(session, run_id).id)]


@router.get("/analyses/{analysis_id}")
def get_analysis(analysis_id: Id, services: Injected) -> Analysis:
    with services.database.reading() as session:
        analysis = _view(row := analyses.get(session, analysis_id))
    if row.status == "completed":
        analysis.result = json.loads(_file(row, RESULT, services).read_bytes())
    return analysis


@router.get(
    "/analyses/{analysis_id}/files/{name}", response_class=FileResponse, responses={200: {"content": {"*/*": {}}}}
)
def get_analysis_file(analysis_id: Id, name: FileName, services: Injected) -> FileResponse:
    with services.database.reading() as session:
        return FileResponse(_file(analyses.get(session, analysis_id), name, services), filename=name)


def _view(row: AnalysisRow) -> Analysis:
    return Analysis.model_validate(row, from_attributes=True)


def _file(row: AnalysisRow, name: str, services: Services) -> Path:
    path = services.settings.run_folder(row.run_id) / ANALYSES / row.id / name
    if row.status != "completed" or not path.is_file():
        raise experiments.NotFound(f"Analysis {row.id} is {row.status}, and has no {name}.")
    return path


def _scorable(source: str, services: Services) -> str:
    found = outline(
        DataOptions(source=(source := confined_source(source, services.settings.places))), services.settings.places
    )
    if found.tables or not found.classes:
        raise InputError("sources", f"{source} has no labelled images to score on. Choose another.")
    return source
