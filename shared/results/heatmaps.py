"""The accuracy and forgetting heatmaps as plain HTML, for a notebook and for the report."""

from collections.abc import Iterable, Sequence
from html import escape

from retentia.shared.results.metrics import Row, Scores


def heatmaps(scores: Scores, tasks: Sequence[str], learned: Sequence[int], scale: Sequence[Scores]) -> str:
    """Both heatmaps as HTML. `learned` counts the tasks learned by each row, and the colours span all of `scale`."""

    def table(title: str, rows: list[Row], rgb: str, limits: tuple[float, float]) -> str:
        def cell(value: float | None) -> str:
            if value is None:
                return "<td></td>"
            strength = 0.06 + 0.6 * (value - limits[0]) / (limits[1] - limits[0])
            return f'<td style="padding: 4px 8px; background: rgba({rgb}, {strength:.2f})">{value:.1f}</td>'

        heading = "".join(f'<th title="{escape(name)}">{number}</th>' for number, name in enumerate(tasks, 1))
        body = "".join(
            f"<tr><th>After {count}</th>{''.join(map(cell, row))}</tr>"
            for count, row in zip(learned, rows, strict=False)
        )
        caption = f'<caption style="white-space: nowrap">{title}</caption>'
        return f'<table class="heatmap">{caption}<tr><th></th>{heading}</tr>{body}</table>'

    accuracy = value_range(row for one in scale for row in one.accuracy)
    forgetting = value_range([[0], *(row for one in scale for row in one.forgetting)])
    return (
        '<div style="display: flex; flex-wrap: wrap; align-items: start; gap: 8px 32px; overflow-x: auto">'
        + table("Score on each task (%)", scores.accuracy, "34, 168, 132", accuracy)
        + table("Forgetting (points)", scores.forgetting, "239, 101, 72", forgetting)
        + "</div>"
    )


def value_range(rows: Iterable[Row]) -> tuple[float, float]:
    """Whole numbers, below and above every value."""
    values = [value for row in rows for value in row if value is not None]
    return min(values, default=0) // 1, max(values, default=0) // 1 + 1
