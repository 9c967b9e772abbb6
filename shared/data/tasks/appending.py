"""Adding a task that arrived later. The earlier tasks keep their samples, their indices and their class numbers."""

from collections import Counter
from dataclasses import replace
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, Outline, Table, as_ids, fold
from retentia.shared.data.images.large import rows_of
from retentia.shared.data.images.resizing import rotate_all
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.tasks.copies import copied_into, families
from retentia.shared.data.tasks.split import Task, TaskSequence, split
from retentia.shared.errors import InputError
from retentia.shared.spec.data import AppendedTask, DataOptions


def check_appendable(old: Outline, new: Outline, task: AppendedTask) -> None:
    if old.modality != new.modality:
        raise InputError("data.append", f"the run has learned {old.modality}. Append the same.")
    if new.classes and not old.classes:
        raise InputError("data.append", "the new data has labels and the run's has none, so they share no score.")
    if new.tables > 1:
        raise InputError("data.append", "these tables have different columns. Append them one at a time.")
    if task.rotation and new.modality != "images":
        raise InputError("data.append", "only images can be rotated. Remove the rotation.")


def append_task(sequence: TaskSequence, arrived: Dataset, options: DataOptions, wanted: AppendedTask) -> TaskSequence:
    check_appendable(sequence.data.outline, arrived.outline, wanted)
    old, alone = sequence.data, split(arrived, options.for_appended(wanted))
    (task,) = alone.tasks
    if old.classes and not arrived.classes:  # It cannot be scored, so nothing of it is held out.
        task = replace(task, train=np.union1d(task.train, task.test[~arrived.is_test[task.test]]), test=task.test[:0])
    taken, name = np.concatenate([task.train, task.test]), wanted.name or _name(wanted, task)
    new, code_of = in_terms_of(old.classes, old.tables, alone.data, taken, task.classes)
    turned = rotate_all(new.x, np.full(len(new.x), wanted.rotation)) if wanted.rotation else new.x
    x = modality_named(old.modality).joined(old.x, turned)
    is_test = np.arange(len(taken)) >= len(task.train)
    y, ids = np.concatenate([old.y, new.y]), np.concatenate([old.ids, as_ids(new.ids, f"{name}/")])
    held_out, readings = np.concatenate([old.is_test, is_test]), old.readings + arrived.readings
    data = Dataset(x, y, new.classes, held_out, tables=new.tables, names=ids, readings=readings, modality=old.modality)

    indices = len(old.y) + np.arange(len(taken))
    added = Task(name, code_of, indices[~is_test], indices[is_test])
    train = np.concatenate([one.train for one in sequence.tasks])
    test = np.concatenate([one.test for one in sequence.tasks])
    family = families(data, np.union1d(np.union1d(train, test), indices))
    if options.copies == "together" and (options.validation or not arrived.is_test.any()):
        is_own_source = (wanted.source or options.source) == options.source

        def repeats(earlier: Indices) -> NDArray[np.bool_]:
            return np.isin(family[indices], family[earlier]) | (np.isin(new.ids, old.ids[earlier]) & is_own_source)

        # The earlier split stands, so a sample that would cross it is left out.
        added = Task(name, code_of, indices[~is_test & ~repeats(test)], indices[is_test & ~repeats(train)])
        if not len(added.train):
            raise InputError("data.append", "all of these samples are among those that the run is scored on.")
    warnings = [f"Appended task: {warning}" for warning in alone.warnings]
    if crossing := len(taken) - len(added.train) - len(added.test):
        warnings.append(f"Appended task: {crossing:,} samples are left out, which earlier tasks have across the split.")
    wrong = sequence.mislabelled
    if wrong is not None and alone.mislabelled is not None:
        wrong = np.concatenate([wrong, indices[np.isin(taken, alone.mislabelled)]])
    tasks = [*sequence.tasks, added]
    across = copied_into(np.append(test, added.test), np.append(train, added.train), family, data.modality)
    copies = np.union1d(np.concatenate([sequence.copies, indices[np.isin(taken, alone.copies)]]), across)
    return TaskSequence(data, tasks, sequence.warnings + warnings, sequence.appended + 1, wrong, copies)


def in_terms_of(
    classes: list[str], tables: list[Table], arrived: Dataset, taken: Indices, labels: list[int]
) -> tuple[Dataset, list[int]]:
    """The `taken` samples, and their `labels`, numbered by the known classes and tables, and then any new ones."""
    classes, code_of = merge_names(classes, [arrived.classes[label] for label in labels])
    relabelled = np.full(len(arrived.classes) + 1, UNLABELLED)  # The last entry serves the index UNLABELLED.
    relabelled[labels] = code_of
    x = rows_of(arrived.x, taken)
    if tables:
        x, tables = _place_rows(x.astype(float), arrived.tables[0], tables)
    y, ids = relabelled[arrived.y[taken]], arrived.ids[taken]
    return Dataset(x, y, classes, arrived.is_test[taken], tables=tables, names=ids, modality=arrived.modality), code_of


def _name(wanted: AppendedTask, task: Task) -> str:
    subject = task.name if wanted.classes else PurePath(wanted.source).stem if wanted.source else ""
    return ", ".join(filter(None, [subject, f"{wanted.rotation:g}°" if wanted.rotation else ""])) or "Appended"


def merge_names(known: list[str], arriving: list[str]) -> tuple[list[str], list[int]]:
    """The known names followed by the new ones, and where each arriving name stands among them."""
    alike = Counter(map(fold, arriving)) | Counter(map(fold, known))

    def key(name: str) -> str:
        return name if alike[fold(name)] > 1 else fold(name)  # Where A stands beside a, they are not the same.

    place = {key(name): number for number, name in enumerate(known)}
    new = [name for name in arriving if key(name) not in place]
    place |= {key(name): number for number, name in enumerate(new, len(known))}
    return known + new, [place[key(name)] for name in arriving]


def _place_rows(
    rows: NDArray[np.float64], table: Table, tables: list[Table]
) -> tuple[NDArray[np.float64], list[Table]]:
    """The rows as the known table with the same columns has them, or else as a new table; and all the tables."""
    cell_of = {(fold(column.name), column.kind): cell for cell, column in enumerate(table.features, 1)}
    for number, known in enumerate(tables):
        if {(fold(column.name), column.kind) for column in known.features} != cell_of.keys():
            continue
        cells, columns = [np.full(len(rows), number)], []
        for column in known.columns:
            if cell := cell_of.get((fold(column.name), column.kind)):
                values = rows[:, cell]
                if column.kind == "category":
                    names, codes = merge_names(list(column.categories), list(table.features[cell - 1].categories))
                    column, values = replace(column, categories=tuple(names)), np.array(codes)[values.astype(int)]
                cells.append(values)
            columns.append(column)
        grown = [*tables[:number], Table(known.name, columns), *tables[number + 1 :]]
        return np.stack(cells, axis=1).astype(float), grown
    rows[:, 0] = len(tables)
    return rows, [*tables, table]
