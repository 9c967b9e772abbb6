"""An experiment's folder as a table or a report, with no server."""

import hashlib
from pathlib import Path

from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.experiments.reports.formats import WRITERS
from retentia.shared.experiments.reports.html import report_page
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.reports.table import Table, build_table
from retentia.shared.parts.catalog import Parts
from retentia.shared.results.events import MemoryChanged


def run_id(experiment: ExperimentFolder, name: str) -> str:
    """The same wherever it is imported."""
    return hashlib.sha256(f"{experiment.manifest.id} {name}".encode()).hexdigest()[:12]


def records_of(experiment: ExperimentFolder) -> dict[str, RunRecord]:
    """The experiment's runs, by name."""
    records = {}
    for name in experiment.manifest.runs:
        run, result, ended = experiment.planned(name), experiment.result(name), experiment.ended(name)
        records[name] = RunRecord(
            id=run_id(experiment, name),
            experiment_id=experiment.manifest.id,
            method=run.spec.method.name,
            varied=run.varied,
            spec=run.spec.model_dump(mode="json"),
            status=experiment.status(name),
            error=ended.error if ended else None,
            result=result.model_dump(mode="json") if result else None,
        )
    return records


def table_of(experiments: list[ExperimentFolder], protocol: str | None = None, baseline: str | None = None) -> Table:
    runs = [record for experiment in experiments for record in records_of(experiment).values()]
    names = {one.manifest.id: one.manifest.name for one in experiments}
    parts = Parts({part.key: part for one in experiments for part in one.parts}.values())
    return build_table(runs, names, protocol, baseline, parts)


def written(experiment: ExperimentFolder, table: Table, format: str) -> str:
    if format == "json":
        return table.model_dump_json()
    if format != "html":
        return WRITERS[format](table)
    records = records_of(experiment)
    names = {record.id: name for name, record in records.items()}

    def stored(run: RunRecord) -> tuple[Path, MemoryChanged | None]:
        told = [event for event in experiment.events(names[run.id]) if isinstance(event, MemoryChanged)]
        return experiment.folder(names[run.id]), told[-1] if told else None

    manifest = experiment.manifest
    return report_page(manifest.name, manifest.request, list(records.values()), table, experiment.parts, stored)
