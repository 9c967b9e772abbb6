"""Tables over seeds, and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Response
from sqlalchemy import ColumnElement, Text, cast, select
from sqlalchemy.orm import Session, undefer

from retentia.backend.http.schemas import Id
from retentia.backend.http.services import Injected
from retentia.shared.db import events, experiments, parts
from retentia.shared.db.database import Database
from retentia.shared.db.tables import DatasetRow, ExperimentRow, RunRow
from retentia.shared.errors import InputError, NotFound
from retentia.shared.experiments.grid import MAX_RUNS
from retentia.shared.experiments.reports.formats import WRITERS
from retentia.shared.experiments.reports.html import report_page
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.reports.table import Table, build_table
from retentia.shared.results.events import MemoryChanged
from retentia.shared.storage.runs import THUMBNAILS

router = APIRouter(tags=["reports"])

Format = Literal["json", "csv", "markdown", "latex"]
_FILES = {"csv": ("text/csv", "csv"), "markdown": ("text/markdown", "md"), "latex": ("text/x-tex", "tex")}
_AS_TEXT: dict[int | str, dict[str, Any]] = {200: {"content": {media_type: {} for media_type, _ in _FILES.values()}}}


@dataclass(frozen=True)
class _Choices:
    protocol: str | None = None
    baseline: Annotated[str | None, Query(description="A row's id or label, or a method. By default Finetune")] = None
    skip_missing: Annotated[bool, Query(description="Passes over an id, baseline or protocol that is gone")] = False


Choices = Annotated[_Choices, Depends()]


class _State(NamedTuple):
    """All that a table depends on, in a form that is quick to read and to compare."""

    ids: tuple[str, ...]
    """Of experiments or runs, as they were asked for."""
    runs: frozenset[tuple[Any, ...]]
    """Each begins with the ids of a run and of its experiment."""
    parts: frozenset[tuple[str, str | None]]


@router.get("/experiments/{experiment_id}/table", response_model=Table, responses=_AS_TEXT)
def get_table(experiment_id: Id, services: Injected, choices: Choices, format: Format = "json") -> Table | Response:
    """Mean and standard deviation over seeds."""
    with services.database.reading() as session:
        experiments.get_experiment(session, experiment_id)
        state = _state_of(session, [experiment_id])
    return _formatted(_table(services.database, state, choices), format)


@router.get("/comparison", response_model=Table, responses=_AS_TEXT)
def compare(
    ids: Annotated[
        str, Query(pattern=r"^\w+(,\w+)*$", max_length=8000, description="Of experiments or runs, with commas")
    ],
    services: Injected,
    choices: Choices,
    format: Format = "json",
) -> Table | Response:
    """The same table for runs of any experiments."""
    with services.database.reading() as session:
        state = _state_of(session, ids.split(","))
    missing = sorted(set(state.ids) - {key for run in state.runs for key in run[:2]})
    if missing and not (state.runs and choices.skip_missing):
        raise NotFound(f"There is no experiment or run {missing[0]}. It may have been deleted.")
    if len(state.runs) > MAX_RUNS:
        raise InputError("ids", f"these are {len(state.runs):,} runs, and the limit is {MAX_RUNS:,}.")
    return _formatted(_table(services.database, state, choices).model_copy(update={"missing": missing}), format)


@router.get(
    "/experiments/{experiment_id}/report", response_class=Response, responses={200: {"content": {"text/html": {}}}}
)
def get_report(experiment_id: Id, services: Injected, choices: Choices) -> Response:
    """One self-contained HTML file."""

    def stored(run: RunRecord) -> tuple[Path, MemoryChanged | None]:
        folder = services.storage.read(f"runs/{run.id}", only=f"{THUMBNAILS}/")
        with services.database.reading() as session:
            return folder, events.last_memory(session, run.id)

    with services.database.reading() as session:
        experiment, runs = experiments.get_experiment(session, experiment_id), _runs(session, [experiment_id])
        table, known = _table_of(session, runs, choices), parts.known(session)
    page = report_page(experiment.name, experiment.request, runs, table, known, stored)
    return _download(page, "text/html", f"report-{experiment.id}.html")


def _among(ids: Sequence[str]) -> ColumnElement[bool]:
    return RunRow.experiment_id.in_(ids) | RunRow.id.in_(ids)


def _state_of(session: Session, ids: Sequence[str]) -> _State:
    """A result changes with its headline, and a spec with tuning's mark in `varied` or with a curation's end."""
    marks = RunRow.status, RunRow.curating, cast(RunRow.varied, Text), cast(RunRow.headline, Text), ExperimentRow.name
    query = select(RunRow.id, RunRow.experiment_id, *marks).join(
        ExperimentRow, ExperimentRow.id == RunRow.experiment_id
    )
    runs = frozenset(map(tuple, session.execute(query.where(_among(ids)))))
    return _State(tuple(ids), runs, frozenset((part.key, part.code) for part in parts.known(session)))


@lru_cache(8)
def _table(database: Database, state: _State, choices: _Choices) -> Table:
    """Kept while `state` holds, since reading and comparing a thousand results takes over a second."""
    with database.reading() as session:
        return _table_of(session, _runs(session, state.ids), choices)


def _runs(session: Session, ids: Sequence[str]) -> list[RunRecord]:
    query = select(RunRow).where(_among(ids)).order_by(RunRow.created_at, RunRow.experiment_id, RunRow.position)
    return [run.as_record() for run in session.scalars(query.options(undefer(RunRow.spec), undefer(RunRow.result)))]


def _table_of(session: Session, runs: Sequence[RunRecord], choices: _Choices) -> Table:
    named = select(ExperimentRow).where(ExperimentRow.id.in_({run.experiment_id for run in runs}))
    used = select(DatasetRow).where(DatasetRow.id.in_({run.spec["data"]["source"] for run in runs}))
    names = {row.id: row.name for row in session.scalars(named)}
    sources = {row.id: row.name for row in session.scalars(used)}
    known = parts.known(session)
    return build_table(runs, names, choices.protocol, choices.baseline, known, sources, choices.skip_missing)


def _formatted(table: Table, format: Format) -> Table | Response:
    if format == "json":
        return table
    media_type, suffix = _FILES[format]
    return _download(WRITERS[format](table), media_type, f"results.{suffix}")


def _download(text: str, media_type: str, name: str) -> Response:
    return Response(text, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})
