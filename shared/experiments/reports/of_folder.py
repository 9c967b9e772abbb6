"""An experiment's folder as a table or a report, with no server."""

import hashlib
from pathlib import Path

from retentia.shared.db.tables import ExperimentRow, RunRow
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.experiments.reports.formats import WRITERS
from retentia.shared.experiments.reports.html import report_page
from retentia.shared.experiments.reports.table import Table, build_table
from retentia.shared.parts.catalog import Parts
from retentia.shared.results.events import MemoryChanged


def run_id(experiment: ExperimentFolder, name: str) -> str:
    """The same wherever it is imported."""
    return hashlib.sha256(f"{experiment.manifest.id} {name}".encode()).hexdigest()[:12]


def rows_of(experiment: ExperimentFolder) -> dict[str, RunRow]:
    """As a server would have them, by name."""
    rows = {}
    for name in experiment.manifest.runs:
        run, result, ended = experiment.planned(name), experiment.result(name), experiment.ended(name)
        rows[name] = RunRow(
            id=run_id(experiment, name),
            experiment_id=experiment.manifest.id,
            method=run.spec.method.name,
            varied=run.varied,
            spec=run.spec.model_dump(mode="json"),
            status=experiment.status(name),
            error=ended and ended.error,
            result=result and result.model_dump(mode="json"),
        )
    return rows


def table_of(experiments: list[ExperimentFolder], protocol: str | None = None, baseline: str | None = None) -> Table:
    runs = [row for experiment in experiments for row in rows_of(experiment).values()]
    names = {one.manifest.id: one.manifest.name for one in experiments}
    parts = Parts({part.key: part for one in experiments for part in one.parts}.values())
    return build_table(runs, names, protocol, baseline, parts)


def written(experiment: ExperimentFolder, table: Table, format: str) -> str:
    if format == "json":
        return table.model_dump_json()
    if format != "html":
        return WRITERS[format](table)
    rows = rows_of(experiment)
    names = {row.id: name for name, row in rows.items()}

    def stored(run: RunRow) -> tuple[Path, MemoryChanged | None]:
        told = [event for event in experiment.events(names[run.id]) if isinstance(event, MemoryChanged)]
        return experiment.folder(names[run.id]), told[-1] if told else None

    heading = ExperimentRow(name=experiment.manifest.name, request=experiment.manifest.request)
    return report_page(heading, list(rows.values()), table, experiment.parts, stored)
