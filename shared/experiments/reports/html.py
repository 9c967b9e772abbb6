"""An experiment as one HTML file, with no script and nothing to fetch."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from retentia.shared.experiments.labels import label_of
from retentia.shared.experiments.reports.formats import caption, printed, verdicts
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.reports.table import Table
from retentia.shared.parts.catalog import Parts
from retentia.shared.results.events import MemoryChanged
from retentia.shared.results.heatmaps import heatmaps, value_range
from retentia.shared.results.result import Result
from retentia.shared.spec import Spec
from retentia.shared.storage.runs import THUMBNAILS

_MOST_RUNS = 60
_GREY, _DASHES = "#8a8f98", ["none", "8 5", "2 4", "8 4 2 4"]


def report_page(
    name: str,
    request: dict[str, Any],
    runs: Sequence[RunRecord],
    table: Table,
    known: Parts,
    stored: Callable[[RunRecord], tuple[Path, MemoryChanged | None]],
) -> str:
    """`stored` gives a run's folder, and its memory as it last was."""
    in_table, shown = {run for row in table.rows for run in row.runs}, []
    runs = [run for run in runs if run.id in in_table]
    colour_of = {run.id: known.fact("method", run.method, "colour") or _GREY for run in runs}
    # As on the page, a method keeps its colour and its variants differ in their dashes.
    variants = defaultdict[str, Iterator[str]](lambda: cycle(_DASHES))
    dashes = ((row, next(variants[row.method])) for row in table.rows)
    dash_of = {run: dash for row, dash in dashes for run in row.runs}
    for run in runs[:_MOST_RUNS]:
        result = run.result and Result.model_validate(run.result)
        folder, memory = stored(run)
        strips = [folder / THUMBNAILS / Path(f"{task.strip}.png").name for task in (memory.tasks if memory else [])]
        shown.append(
            {
                "label": label_of(run.method, run.varied, known, Spec.model_validate(run.spec)),
                "row": run,
                "result": result,
                "scores": result and result.measures.get(table.protocol),
                "colour": colour_of[run.id],
                "dash": dash_of[run.id],
                "strips": [b64encode(strip.read_bytes()).decode() for strip in strips if strip.exists()],
            }
        )
    scored: list[Any] = [run["scores"] for run in shown if run["scores"]]
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return (
        Environment(autoescape=True, undefined=StrictUndefined)
        .from_string(source)
        .render(
            experiment={"name": name, "request": request},
            table=table,
            lines=printed(table),
            caption=caption(table),
            verdicts=verdicts(table),
            colour_of=colour_of,
            runs=shown,
            total=len(runs),
            heatmaps=partial(heatmaps, scale=scored),
            curve_range=value_range(scores.acc_by_row for scores in scored),
        )
    )
