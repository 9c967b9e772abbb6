"""Continual-learning metrics of an accuracy matrix, in percent. None stands for "undefined" throughout."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from pydantic import BaseModel

Row = list[float | None]


class Floors(BaseModel):
    """Per task, what can be scored with no training at all."""

    untrained: Row
    majority: Row
    raw: Row


class Scores(Floors):
    """One protocol's scores. The matrices have a row per task learned and a column per task."""

    accuracy: list[Row]
    forgetting: list[Row]
    acc: float | None
    fgt: float | None
    acc_by_row: Row
    fgt_by_row: Row
    plasticity: Row
    backward_transfer: float | None
    forward_transfer: float | None


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _minus(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else a - b


def summarise(accuracy: Sequence[Row], learned: Sequence[int], floors: Floors) -> Scores:
    """The metrics of a matrix. `learned[i]` counts the tasks learned by row i: i + 1, or all for Multitask."""
    counts = learned[: len(accuracy)]
    # The row in which each task learned so far was learned.
    first_row = [next(i for i, count in enumerate(counts) if j < count) for j in range(max(counts, default=0))]

    forgetting: list[Row] = [[None] * len(floors.untrained) for _ in accuracy]
    for j, first in enumerate(first_row):
        best = None
        for i in range(first, len(accuracy)):
            if (score := accuracy[i][j]) is not None:
                best = score if best is None else max(best, score)
                forgetting[i][j] = best - score if i > first else None
    acc_by_row = [mean(row[:count]) for row, count in zip(accuracy, counts, strict=True)]
    fgt_by_row = [mean(row) for row in forgetting]
    last = len(accuracy) - 1
    return Scores(
        untrained=floors.untrained,
        majority=floors.majority,
        raw=floors.raw,
        accuracy=list(accuracy),
        forgetting=forgetting,
        acc=acc_by_row[-1] if accuracy else None,
        fgt=fgt_by_row[-1] if accuracy else None,
        acc_by_row=acc_by_row,
        fgt_by_row=fgt_by_row,
        plasticity=[accuracy[i][j] for j, i in enumerate(first_row)],
        backward_transfer=mean(_minus(accuracy[last][j], accuracy[i][j]) for j, i in enumerate(first_row) if i < last),
        forward_transfer=mean(_minus(accuracy[i - 1][j], floors.untrained[j]) for j, i in enumerate(first_row) if i),
    )
