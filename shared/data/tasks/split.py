"""Cutting a data set into tasks."""

import hashlib
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, Outline, fold, listed, place_of, source_error
from retentia.shared.data.images.resizing import rotate_all
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.sampling import at_most, deal, hold_out_families
from retentia.shared.data.tables.encoding import cell_text
from retentia.shared.data.tasks.copies import copied_into, families
from retentia.shared.data.tasks.label_noise import by_given_label, few_labels, overlapping, wrong_labels
from retentia.shared.data.tasks.leaks import leak_warnings
from retentia.shared.errors import InputError, suggest
from retentia.shared.results.result import TaskSummary
from retentia.shared.spec.data import MAX_TASKS, USUAL_TASKS, DataOptions


@dataclass(frozen=True)
class Task:
    name: str
    classes: list[int]
    train: Indices
    test: Indices


@dataclass(frozen=True)
class TaskSequence:
    data: Dataset
    tasks: list[Task]
    warnings: list[str]
    appended: int = 0
    """How many of the tasks arrived later."""
    mislabelled: Indices | None = None
    """The samples whose labels `data.label_noise` has changed. No method is told."""
    copies: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """The test samples that have a copy, or a sample of their group, among the training samples."""

    @property
    def summaries(self) -> list[TaskSummary]:
        names = self.data.classes
        return [
            TaskSummary(
                name=task.name, classes=[names[c] for c in task.classes], train=len(task.train), test=len(task.test)
            )
            for task in self.tasks
        ]

    @cached_property
    def content_hash(self) -> str:
        return self.hash_of(len(self.tasks))

    def hash_of(self, tasks: int) -> str:
        """A hash of the samples and labels of the first so many tasks."""
        digest, content = hashlib.sha256(), modality_named(self.data.modality).content
        for task in self.tasks[:tasks]:
            for indices in (task.train, task.test):
                digest.update(b"%d:" % len(indices) + self.data.y[indices].tobytes())
                for start in range(0, len(indices), 64):
                    digest.update(content(self.data, indices[start : start + 64]))
        return digest.hexdigest()[:16]


def scenario_of(options: DataOptions, outline: Outline) -> str:
    if options.scenario != "auto":
        return options.scenario
    return "time" if options.time_column else "domain" if outline.domains else "class"


def task_count(options: DataOptions, outline: Outline) -> int:
    """`data.tasks`. For a user who names none: one for each domain, or so many that each has two classes."""
    classes = len(options.class_order) if options.class_order else outline.classes
    by_class = min(USUAL_TASKS, classes // 2) if classes else USUAL_TASKS
    suited = {"domain": min(outline.domains, MAX_TASKS), "class": by_class}
    return options.tasks or max(1, suited.get(scenario_of(options, outline), USUAL_TASKS))


def check_split(options: DataOptions, outline: Outline) -> None:
    scenario, tasks = scenario_of(options, outline), task_count(options, outline)
    if options.class_order and outline.class_names is not None:
        _given_order(options.class_order, outline.class_names)
    classes = len(options.class_order) if options.class_order else outline.classes
    if outline.tables > 1 and scenario != "domain":
        raise InputError("data.scenario", "these tables have different columns, so each must be a task. Use domain.")
    if outline.tables > 1 and options.task_overlap:
        raise InputError("data.task_overlap", "these tables have different columns, so they cannot share rows. Use 0.")
    if scenario == "class" and 0 < classes < tasks:
        raise InputError(
            "data.tasks",
            f"{tasks} tasks need as many classes, and there are {classes}. Use {classes} or fewer.",
        )
    if options.first_task and (scenario != "class" or not classes):
        raise InputError("data.first_task", "counts classes, and these tasks are not cut by class. Remove it.")
    if options.first_task and not 0 < tasks - 1 <= classes - options.first_task:
        raise InputError(
            "data.first_task",
            f"must leave one of the {classes} classes for each later task, of which there are {tasks - 1}. "
            "Change it, or data.tasks.",
        )
    if scenario == "rotation" and outline.modality != "images":
        raise InputError("data.scenario", "only images can be rotated. Use class, or set data.task_column.")
    if scenario == "time" and not outline.has_time:
        raise InputError("data.scenario", "this source has no times. Use class, or a folder or a table.")
    if scenario == "domain" and not outline.domains:
        advice = "Use rotation" if outline.modality == "images" else "Set data.task_column"
        raise InputError("data.scenario", f"this source has no domains of its own. {advice}, or use class.")
    if scenario == "domain" and tasks > outline.domains:
        raise InputError(
            "data.tasks",
            f"there are only {outline.domains} domains, one for each task. Use {outline.domains} or fewer.",
        )


def split(data: Dataset, options: DataOptions) -> TaskSequence:
    check_split(options, data.outline)
    if options.group and data.group is None:
        raise InputError("data.group", "this source has no groups. Remove it, or give a table or a folder.")
    scenario = scenario_of(options, data.outline)
    order = _class_order(options, data.classes)
    task_of, names = _assign(data, options, scenario, order)
    task_of = np.where(np.isin(data.y, [*order, UNLABELLED]), task_of, -1)
    members = [np.flatnonzero(task_of == number) for number in range(len(names))]
    family = families(data, used := np.sort(np.concatenate(members)))
    if scenario == "rotation":
        data = replace(data, x=rotate_all(data.x, task_of * options.rotation))
    sides = _held_out(data, options, members, family if options.copies == "together" else families(data, used, False))
    tasks = [_task(data, options, number, name, *sides[number], order) for number, name in enumerate(names)]
    trains = [task.train for task in tasks]
    true = few_labels(data.y, trains, options)
    y = wrong_labels(true, trains, [order if scenario == "class" else task.classes for task in tasks], options)
    if scenario == "class" and options.label_noise:
        trains = by_given_label(y, trains, [task.classes for task in tasks])
        if not all(map(len, trains)):
            raise InputError("data.label_noise", "leaves a task with no training samples. Use less, or more data.")
    train, test = (np.concatenate(parts) for parts in (trains, [task.test for task in tasks]))
    copies = copied_into(test, train, family, data.modality)
    return TaskSequence(
        replace(data, y=y),
        [replace(task, train=train) for task, train in zip(tasks, overlapping(trains, options), strict=True)],
        _warnings(data, tasks, scenario, copies),
        mislabelled=np.flatnonzero(y != true) if options.label_noise else None,
        copies=copies,
    )


def _given_order(given: list[str], classes: list[str]) -> list[int]:
    places = [place_of(name, classes) for name in given]
    for name in (name for name, place in zip(given, places, strict=True) if place is None):
        raise InputError("data.class_order", f"the data has no class {name!r}.{suggest(name, classes, cutoff=0)}")
    order = [place for place in places if place is not None]
    if len(set(order)) < len(order):
        raise InputError("data.class_order", "names a class twice. Give each class once.")
    return order


def _class_order(options: DataOptions, classes: list[str]) -> list[int]:
    if options.class_order:
        return _given_order(options.class_order, classes)
    if options.order_1993:
        return np.random.RandomState(1993).permutation(len(classes)).tolist()
    if options.class_seed is not None:
        return np.random.default_rng(options.class_seed).permutation(len(classes)).tolist()
    return list(range(len(classes)))


def _assign(data: Dataset, options: DataOptions, scenario: str, order: list[int]) -> tuple[Indices, list[str]]:
    """Each sample's task, and the tasks' names."""
    tasks = task_count(options, data.outline)
    if scenario == "domain" and data.domain is not None:
        return data.domain, data.domains[:tasks]
    if scenario == "time":
        return _periods(data, tasks)
    task_of = deal(data.y * 2 + data.is_test, tasks, np.random.default_rng(options.seed))
    if scenario == "rotation":
        return task_of, [f"{task * options.rotation:g}°" for task in range(tasks)]
    if not order:
        return task_of, [f"Random part {task + 1}" for task in range(tasks)]
    first, rest = np.split(np.array(order), [options.first_task or 0])
    names, shares = [], [first, *np.array_split(rest, tasks - 1)] if len(first) else np.array_split(rest, tasks)
    for task, labels in enumerate(shares):
        task_of[np.isin(data.y, labels)] = task  # Unlabelled samples stay as they were dealt.
        names.append(listed([data.classes[label] for label in labels]))
    return task_of, names


def _periods(data: Dataset, tasks: int) -> tuple[Indices, list[str]]:
    """Each sample's period, of about equal sizes, and their names. One moment stays together; no time gets -1."""
    assert data.time is not None and data.time_column
    times = np.sort(data.time[~data.is_test & ~np.isnan(data.time)])
    starts = times[np.arange(tasks) * len(times) // tasks]
    if (distinct := len(set(starts))) < tasks:
        raise InputError("data.tasks", f"too many samples share a time for {tasks} tasks. Use {distinct} or fewer.")
    ends = [*times[np.searchsorted(times, starts[1:]) - 1], times[-1]]
    column = data.time_column
    spans = [dict.fromkeys(cell_text(column, edge) for edge in edges) for edges in zip(starts, ends, strict=True)]
    names = [("" if column.is_date else f"{column.name} ") + " to ".join(span) for span in spans]
    return np.where(np.isnan(data.time), -1, np.searchsorted(starts[1:], data.time, side="right")), names


def _stream(options: DataOptions, task: int, purpose: int) -> np.random.Generator:
    """One for each step, so that changing one option leaves the other subsets alone."""
    return np.random.default_rng([options.seed, task, purpose])


def _held_out(
    data: Dataset, options: DataOptions, members: list[Indices], family: Indices
) -> list[tuple[Indices, Indices]]:
    """Each task's training samples, and those that it is scored on."""
    sides = [(own[~data.is_test[own]], own[data.is_test[own]]) for own in members]
    for purpose, fraction in enumerate([0 if data.is_test.any() else options.test_fraction, options.validation]):
        if fraction:
            rngs = [_stream(options, number, purpose) for number in range(len(sides))]
            sides = hold_out_families([train for train, _ in sides], data.y, family, fraction, rngs)
    return sides


def _task(
    data: Dataset, options: DataOptions, number: int, name: str, train: Indices, test: Indices, order: list[int]
) -> Task:
    train = at_most(train, data.y, options.per_class, _stream(options, number, 2))
    if data.classes:
        test = at_most(test[data.y[test] != UNLABELLED], data.y, options.test_per_class, _stream(options, number, 3))
    if not len(train):
        raise source_error(f"task {number + 1} ({name}) has no training samples. Add some, or use fewer tasks.")
    present = set(data.y[train].tolist()) | set(data.y[test].tolist())
    return Task(name, [label for label in order if label in present], train, test)


def _warnings(data: Dataset, tasks: list[Task], scenario: str, copies: Indices) -> list[str]:
    trained = {label for task in tasks for label in data.y[task.train].tolist()} - {UNLABELLED}
    tested = {label for task in tasks for label in data.y[task.test].tolist()} - {UNLABELLED}
    unlabelled = int((data.y == UNLABELLED).sum())
    undated = int(np.isnan(data.time).sum()) if scenario == "time" and data.time is not None else 0
    findings = {
        "{} samples have no label: they are trained on, and not scored.": (
            [f"{unlabelled:,}"] if unlabelled and data.classes else []
        ),
        "{} rows have no time, and are left out.": [f"{undated:,}"] if undated else [],
        "Every training sample is the same in {}, so there is nothing to learn there.": [
            f"task {number}" for number, task in enumerate(tasks, 1) if _all_alike(data, task.train)
        ],
        "These classes differ only in punctuation or in their letters' form, and are kept apart: {}.": _near_twins(
            data.classes
        ),
        "Kept for training but not scored, having too few samples to test on: {}.": [
            f"class {data.classes[label]}" for label in sorted(trained - tested)
        ],
        "Scored but never trained on, being only in the test set: {}.": [
            f"class {data.classes[label]}" for label in sorted(tested - trained)
        ],
        "With one class, a within-task score means nothing: {}. Use fewer tasks, or the all-seen protocol.": [
            f"task {number}" for number, task in enumerate(tasks, 1) if len(task.classes) == 1
        ],
        "Left out, since data.tasks is less than the number of domains: {}.": (
            data.domains[len(tasks) :] if scenario == "domain" else []
        ),
        "Skipped: {}.": [f"{skipped.path} ({skipped.reason})" for skipped in data.skipped],
    }
    found = [message.format(listed(subjects)) for message, subjects in findings.items() if subjects]
    train, test = (np.concatenate(parts) for parts in zip(*((task.train, task.test) for task in tasks), strict=True))
    return data.notes + leak_warnings(data, train, test, copies) + found


def _near_twins(classes: list[str]) -> list[str]:
    alike = defaultdict(list)
    for name in classes:
        alike[unicodedata.normalize("NFKC", name).casefold().strip(" .,;:!\0")].append(name)
    return [" and ".join(map(repr, names)) for key, names in alike.items() if key and len(set(map(fold, names))) > 1]


def _all_alike(data: Dataset, indices: Indices) -> bool:
    contents = (modality_named(data.modality).content(data, one) for one in indices[:, None])
    first = next(contents)
    return len(indices) > 1 and all(content == first for content in contents)
