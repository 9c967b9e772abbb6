"""How a source was read and split, for a person to check before training on it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import BaseModel

from retentia.shared.data.dataset import UNLABELLED, Dataset, Reading, Skipped
from retentia.shared.data.tasks.split import TaskSequence, split
from retentia.shared.results.result import TaskSummary
from retentia.shared.spec.data import ColumnKind, DataOptions
from retentia.shared.spec.overrides import check_all_used, resolve_applicable


class Inspection(BaseModel):
    modality: str
    samples: int
    """All that were read, training and test."""
    classes: list[str]
    class_counts: list[int]
    tasks: list[TaskSummary]
    skipped: list[Skipped]
    columns: dict[str, ColumnKind] | None
    ignored: dict[str, str] | None
    """Why each ignored column is."""
    warnings: list[str]
    readings: list[Reading] = []
    """The choices that were made, some with the options that give the other reading."""
    data_hash: str


def split_as_asked(values: dict[str, Any], preset: str | None, read: Callable[[DataOptions], Dataset]) -> TaskSequence:
    """The data as these options cut it; with no preset and no number of tasks, into as many as suit it."""
    spec = resolve_applicable(preset or "paper-cifar10", values)  # It leaves the data's options at their defaults.
    check_all_used(values, [spec])
    options = spec.data
    data = read(options)
    if not preset and "data.tasks" not in values:
        options = options.model_copy(update={"tasks": None})
    return split(data, options)


def inspect(sequence: TaskSequence) -> Inspection:
    data = sequence.data
    columns = {
        f"{table.name}: {column.name}" if len(data.tables) > 1 else column.name: column
        for table in data.tables
        for column in table.columns
    } | {column.name: column for column in data.columns}
    return Inspection(
        modality=data.modality,
        samples=len(data.y),
        classes=data.classes,
        class_counts=np.bincount(data.y[data.y != UNLABELLED], minlength=len(data.classes)).tolist(),
        tasks=sequence.summaries,
        skipped=data.skipped,
        columns={name: column.kind for name, column in columns.items()} if columns else None,
        ignored={name: column.note for name, column in columns.items() if column.note} if columns else None,
        warnings=sequence.warnings,
        readings=list({reading.text: reading for reading in data.readings}.values()),
        data_hash=sequence.content_hash,
    )
