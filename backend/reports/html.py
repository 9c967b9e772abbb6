"""An experiment as one HTML file, with no script and nothing to fetch."""

from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from sqlalchemy.orm import Session

from retentia.backend.reports.formats import caption, printed
from retentia.backend.reports.table import Table
from retentia.backend.views import label_of
from retentia.shared.heatmaps import heatmaps, value_range
from retentia.shared.result import Result
from retentia.shared.runs import THUMBNAILS
from retentia.shared.settings import Settings
from retentia.shared.store import events, parts
from retentia.shared.store.tables import ExperimentRow, RunRow

_MOST_RUNS = 60
_COLOURS = ["#8a8f98", "#e69f00", "#2b83d6", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933"]


def render_report(
    session: Session, experiment: ExperimentRow, runs: Sequence[RunRow], table: Table, settings: Settings
) -> str:
    colour_of = {run: _COLOURS[place % len(_COLOURS)] for place, row in enumerate(table.rows) for run in row.runs}
    shown, known = [], parts.known(session)
    for run in runs[:_MOST_RUNS]:
        result = run.result and Result.model_validate(run.result)
        memory = events.last_memory(session, run.id)
        strips = [
            settings.run_folder(run.id) / THUMBNAILS / f"{task.strip}.png" for task in (memory.tasks if memory else [])
        ]
        shown.append(
            {
                "label": label_of(run.method, run.varied, known),
                "row": run,
                "result": result,
                "scores": result and result.measures.get(table.protocol),
                "colour": colour_of[run.id],
                "strips": [b64encode(strip.read_bytes()).decode() for strip in strips if strip.exists()],
            }
        )
    scored: list[Any] = [run["scores"] for run in shown if run["scores"]]
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return (
        Environment(autoescape=True, undefined=StrictUndefined)
        .from_string(source)
        .render(
            experiment=experiment,
            table=table,
            lines=printed(table),
            caption=caption(table),
            colour_of=colour_of,
            runs=shown,
            total=len(runs),
            heatmaps=partial(heatmaps, scale=scored),
            curve_range=value_range(scores.acc_by_row for scores in scored),
        )
    )
