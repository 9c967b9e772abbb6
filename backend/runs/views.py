"""From rows to what the API shows."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from retentia.backend.runs.commands import train_command
from retentia.backend.runs.schemas import Relative, Run, RunSummary
from retentia.shared.db import experiments, workers
from retentia.shared.db.parts import known as known_parts
from retentia.shared.db.tables import JobRow, RunRow
from retentia.shared.experiments.labels import has_recipes, label_of
from retentia.shared.parts.catalog import Parts
from retentia.shared.remote.storage import Storage
from retentia.shared.results.events import Progress
from retentia.shared.results.result import Headline
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import modality_of
from retentia.shared.storage.runs import CHECKPOINTS, boundaries_among

T = TypeVar("T")


def run_summaries(session: Session, rows: Sequence[RunRow]) -> list[RunSummary]:
    alive = workers.alive(session) if any(row.status == "queued" for row in rows) else []
    parts = known_parts(session)
    if recipes := [row.id for row in rows if has_recipes(row.method)]:  # Their specs, in one query.
        session.execute(select(RunRow).where(RunRow.id.in_(recipes)).options(undefer(RunRow.spec))).all()
    return [RunSummary.model_validate(_summary(row, alive, parts)) for row in rows]


def run_detail(session: Session, row: RunRow, storage: Storage) -> Run:
    experiment = experiments.get_experiment(session, row.experiment_id)
    spec, parts = Spec.model_validate(row.spec), known_parts(session)
    files = storage.settings.plugins if row.plugins else []
    command = train_command(
        experiment.request["preset"], row.overrides, spec.data, storage.places, row.id, parts, files
    )
    if row.parent_id:
        command += ["--fork", f"runs/{row.parent_id}", "--after", str(row.forked_after)]
    family = select(RunRow).filter_by(experiment_id=row.experiment_id).order_by(RunRow.position)
    relatives = {
        other.id: Relative(id=other.id, label=_label(other, parts))
        for other in session.scalars(family.where((RunRow.id == row.parent_id) | (RunRow.parent_id == row.id)))
    }
    detail = {
        "experiment_name": experiment.name,
        "spec": spec,
        "parent": relatives.pop(row.parent_id or "", None),
        "forks": list(relatives.values()),
        "result": row.result,
        "command": shlex.join(command),
        "disk_bytes": sum(storage.sizes(f"runs/{row.id}").values()),
        "checkpoints": [stage for stage in boundaries_of(row.id, storage) if stage],
        "modality": modality_of(spec, parts),
    }
    return Run.model_validate(_summary(row, workers.alive(session) if row.status == "queued" else [], parts) | detail)


def boundaries_of(run_id: str, storage: Storage) -> list[int]:
    """The stages at whose ends the run has a checkpoint, in order."""
    return boundaries_among(storage.sizes(f"runs/{run_id}", CHECKPOINTS))


def read_or_none(read: Callable[[Any], T], stored: Any) -> T | None:
    """One damaged value is shown as missing, and breaks no list."""
    with suppress(ValidationError):
        return read(stored)
    return None


def _varied(row: RunRow) -> dict[str, Any]:
    return row.varied if isinstance(row.varied, dict) else {}


def _label(row: RunRow, parts: Parts) -> str:
    spec = read_or_none(Spec.model_validate, row.spec) if has_recipes(row.method) else None
    return label_of(row.method, _varied(row), parts, spec)


def _summary(row: RunRow, alive: list[workers.Worker], parts: Parts) -> dict[str, Any]:
    derived = {
        "varied": _varied(row),
        "label": _label(row, parts),
        "progress": read_or_none(Progress.model_validate, row.progress),
        "headline": read_or_none(Headline.model_validate, row.headline),
        "waiting_for": waiting_for(row, alive) if row.status == "queued" else None,
    }
    return {name: derived[name] if name in derived else getattr(row, name) for name in RunSummary.model_fields}


def waiting_for(job: JobRow, alive: list[workers.Worker]) -> str:
    """Why a queued job has not started, unless it waits for an earlier job of its model."""
    if job.awaits_values:
        return "Waiting for the trials before it"
    if job.plugins and not any(worker.can_run("auto", job.plugins) for worker in alive):
        needed = " and the ".join(key.replace(":", " ") for key in job.plugins.split())
        return (
            f"Waiting for a worker that has the plug-in for the {needed}. "
            "Install its package and start a worker, or run: retentia worker --plugin FILE"
        )
    if not alive:
        return "Waiting for a worker. If none is starting, run: retentia worker"
    if not any(worker.can_run(job.device, job.plugins) for worker in alive):
        device = job.device.upper()
        return f"Waiting for a worker with a {device} device. Run retentia worker on a machine that has one."
    return "Waiting for a free slot"
