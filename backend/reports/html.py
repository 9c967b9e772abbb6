"""An experiment as one HTML file, with no script and nothing to fetch."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from sqlalchemy.orm import Session

from retentia.backend.reports.formats import caption, printed
from retentia.backend.reports.table import Table
from retentia.backend.views import label_of
from retentia.shared.result import Result
from retentia.shared.runs import THUMBNAILS
from retentia.shared.settings import Settings
from retentia.shared.store import events
from retentia.shared.store.tables import ExperimentRow, RunRow

_MOST_RUNS = 60
_COLOURS = ["#8a8f98", "#e69f00", "#2b83d6", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933"]


def render_report(
    session: Session, experiment: ExperimentRow, runs: Sequence[RunRow], table: Table, settings: Settings
) -> str:
    colour_of = {run: _COLOURS[place % len(_COLOURS)] for place, row in enumerate(table.rows) for run in row.runs}
    shown = []
    for run in runs[:_MOST_RUNS]:
        result = run.result and Result.model_validate(run.result)
        memory = events.last_memory(session, run.id)
        strips = [
            settings.run_folder(run.id) / THUMBNAILS / f"{task.strip}.png" for task in (memory.tasks if memory else [])
        ]
        shown.append(
            {
                "label": label_of(run.method, run.varied),
                "row": run,
                "result": result,
                "scores": result and result.measures.get(table.protocol),
                "colour": colour_of[run.id],
                "strips": [b64encode(strip.read_bytes()).decode() for strip in strips if strip.exists()],
            }
        )
    scored = [run["scores"] for run in shown if run["scores"]]

    def known(field: str) -> list[float]:
        return [value for scores in scored for row in getattr(scores, field) for value in row if value is not None]

    curve = [value for scores in scored for value in scores.acc_by_row if value is not None]  # type: ignore[attr-defined]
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
            accuracy_range=_range(known("accuracy")),
            forgetting_range=_range([0, *known("forgetting")]),
            curve_range=_range(curve),
        )
    )


def _range(values: list[float]) -> tuple[float, float]:
    low = min(values, default=0) // 1
    return low, max(values, default=0) // 1 + 1
