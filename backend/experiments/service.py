"""Launching an experiment on a server."""

from dataclasses import replace

from retentia.backend.datasets.service import reading_options
from retentia.backend.experiments.schemas import Experiment
from retentia.backend.experiments.views import experiment_views
from retentia.backend.http.services import Services
from retentia.shared.db import experiments, workers
from retentia.shared.db.workers import Worker
from retentia.shared.experiments.grid import PlannedRun
from retentia.shared.experiments.planning import default_name, plan
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.spec.presets import PRESETS


def with_dataset_options(request: ExperimentRequest, services: Services) -> ExperimentRequest:
    """Under the request's own options, those that its dataset has been given for reading it."""
    saved = reading_options(request.set.get("data.source"), services)
    reading = {key: value for key, value in saved.items() if key not in request.grid}
    return request.model_copy(update={"set": reading | request.set})


def on_gpus(preset: str, runs: list[PlannedRun], alive: list[Worker]) -> tuple[list[PlannedRun], list[str]]:
    """Keeps a preset that needs a GPU from the CPU workers, if there is any other. If not, it gives a warning."""
    if not PRESETS[preset].needs_gpu or all(run.spec.train.device != "auto" for run in runs):
        return runs, []
    if gpu := next((kind for kind in ("cuda", "mps") if any(worker.can_run(kind) for worker in alive)), None):
        return [replace(run, device=gpu) if run.spec.train.device == "auto" else run for run in runs], []
    return runs, [f"{preset} needs a GPU, and no worker has one. On a CPU it may take days; train.device=cuda waits."]


def launch(request: ExperimentRequest, services: Services, owner: str = "") -> Experiment:
    request = with_dataset_options(request, services)
    runs = plan(request, places := services.storage.places, parts := services.parts())
    name = request.name or default_name(request, runs, places, parts)
    with services.database.writing() as session:
        runs = on_gpus(request.preset, runs, workers.alive(session))[0]
        row = experiments.create(session, name, request.model_dump(), runs, owner)
    with services.database.reading() as session:
        created = experiment_views(session, [experiments.get_experiment(session, row.id)])[0]
    services.jobs_changed.set()
    return created
