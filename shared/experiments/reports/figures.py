"""A table's figures, as vector files."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from retentia.shared.experiments.reports.table import Table, TableRow
from retentia.shared.parts.catalog import Parts
from retentia.shared.results.metrics import Row
from retentia.shared.results.result import Result

_STYLE: Any = {
    "font.size": 8,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_HEATMAPS = 12
# What differs each time that one figure is saved: its date, its maker's version, and how a PDF indexes its own bytes.
_INCIDENTAL = re.compile(
    rb"<dc:(date|title)>[^<]*</dc:\1>|/(?:CreationDate|Creator|Producer) \([^()]*\)|/[A-Z]{6}\+"
    rb"|(?<= 0 obj\n)\d+(?=\nendobj)|\nxref\n[\d\snf]*|startxref\n\d+"
)
_RANDOM_ID = re.compile(rb'(?:(?<=id=")|(?<=#))(?:[mp]|image|C[\da-f]+_[\da-f]+_)[\da-f]{10}\b')


def figures(table: Table, results: dict[str, Result], parts: Parts) -> Iterator[tuple[str, bytes]]:
    """Each figure's file name and content. `results` are the completed runs', by id."""
    own = [(row, [results[run] for run in row.runs if run in results]) for row in table.rows if row.n]
    with style.context(["default", _STYLE]):  # The same whatever a user's matplotlibrc says.
        drawn = {"curves": _curves(own, table.protocol, parts), "heatmaps": _heatmaps(own, table.protocol)}
        if answered := [(row, results) for row, results in own if row.last_acc_mean is not None]:
            drawn["classes"] = _by_classes(answered, parts)
        for name, figure in drawn.items():
            for suffix in ("pdf", "svg"):
                figure.savefig(content := io.BytesIO(), format=suffix)
                yield f"{name}.{suffix}", content.getvalue()


def drawing_of(file: bytes) -> bytes:
    """An SVG or a PDF of `figures`, in a form that is equal for files that draw the same."""

    def inflated(stream: re.Match[bytes]) -> bytes:
        with suppress(zlib.error):
            return zlib.decompressobj().decompress(stream[1], 1 << 26)
        return stream[1]

    numbers: dict[bytes, int] = {}
    file = re.sub(rb"\nstream\n(.*?)\nendstream", inflated, file, flags=re.DOTALL)
    file = _RANDOM_ID.sub(lambda found: b"%d" % numbers.setdefault(found[0], len(numbers)), file)
    return _INCIDENTAL.sub(b"", file)


def _curves(rows: list[tuple[TableRow, list[Result]]], protocol: str, parts: Parts) -> Figure:
    figure = Figure((6.8, 2.6), layout="constrained")
    for axes, name, title in zip(figure.subplots(1, 2), ("acc_by_row", "fgt_by_row"), ("Acc", "Fgt"), strict=True):
        for place, (row, results) in enumerate(rows):
            curves = [getattr(result.measures[protocol], name) for result in results]
            tasks = [stage.learned for stage in results[0].stages]
            _band(axes, tasks, curves, row.label if title == "Acc" else None, _look(rows, place, parts))
        axes.set(xlabel="Tasks learned", ylabel=f"{title} ({protocol})")
        axes.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _by_classes(rows: list[tuple[TableRow, list[Result]]], parts: Parts) -> Figure:
    """The curve that class-incremental papers show."""
    figure = Figure((4.6, 2.6), layout="constrained")
    axes = figure.subplots()
    for place, (row, results) in enumerate(rows):
        curves = [result.incremental_acc for result in results]
        _band(axes, results[0].classes_seen, curves, row.label, _look(rows, place, parts))
    axes.set(xlabel="Classes seen", ylabel="Accuracy (class-IL)")
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _look(rows: list[tuple[TableRow, list[Result]]], place: int, parts: Parts) -> dict[str, Any]:
    """A method keeps its colour, and its variants differ in their dashes."""
    method = rows[place][0].method
    variant = sum(other.method == method for other, _ in rows[:place])
    return {"color": parts.fact("method", method, "colour"), "linestyle": ["-", "--", ":", "-."][variant % 4]}


def _band(axes: Axes, x: list[int], by_seed: list[Row], label: str | None, look: dict[str, Any]) -> None:
    """The mean over seeds, in a band of one standard deviation."""
    curves = np.array(by_seed, float)
    mean, spread = curves.mean(axis=0), curves.std(axis=0, ddof=min(1, len(curves) - 1))
    axes.plot(x, mean, marker="o", markersize=3, label=label, **look)
    axes.fill_between(x, mean - spread, mean + spread, color=look["color"], alpha=0.15, linewidth=0)


def _heatmaps(rows: list[tuple[TableRow, list[Result]]], protocol: str) -> Figure:
    """Each row's accuracy matrix, averaged over seeds, on one scale."""
    rows = rows[:_MOST_HEATMAPS]
    means = [np.array([one.measures[protocol].accuracy for one in results], float).mean(axis=0) for _, results in rows]
    low, high, columns = min(map(np.nanmin, means)), max(map(np.nanmax, means)), min(len(rows), 4)
    figure = Figure((6.8, 1.9 * (lines := -(-len(rows) // columns))), layout="constrained")
    for place, ((row, _), matrix) in enumerate(zip(rows, means, strict=True), 1):
        axes, edges = (
            figure.add_subplot(lines, columns, place),
            [np.arange(size + 1) + 0.5 for size in matrix.shape[::-1]],
        )
        mesh = axes.pcolormesh(*edges, matrix, vmin=low, vmax=high)
        axes.set(title=row.label, xlabel="Task scored", ylabel="After task", ylim=edges[1][[-1, 0]])
        axes.locator_params(integer=True)
    figure.colorbar(mesh, ax=figure.axes, label=protocol)
    return figure
