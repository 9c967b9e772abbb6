"""The actions of `retentia model` that look after a live model: watching it, reviewing it, and its classes."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from retentia.model import Model
from retentia.shared.models.reading.labels import read_true_labels
from retentia.shared.models.records import Report
from retentia.shared.models.review.inbox import as_table
from retentia.shared.models.review.samples import Sample
from retentia.shared.spec.assignments import parse_assignments

Reply = tuple[Any, list[str]]
"""What an action prints: with --json, and without."""


def add_actions(action: Callable[[Callable[..., Reply], str], ArgumentParser]) -> list[ArgumentParser]:
    watch = action(_watch, "list its requests, errors, latency, doubts and live accuracy, with any drift alarms")
    watch.add_argument("--by", choices=("day", "hour"), default="day")
    watch.add_argument("--days", type=int, default=30, help="default: 30")
    watch.add_argument("--version", type=int, help="default: all")
    feedback = action(_feedback, "take true labels for its answers; they give live accuracy, and teach it nothing")
    feedback.add_argument("file", help="a table with the columns answer_id and label")
    policy = action(_policy, "show its settings, or change them")
    policy.add_argument("changes", nargs="*", metavar="KEY=VALUE", help="such as keep_requests=500")
    doubts = action(_doubts, "list what is most worth a label: kept requests, and unlabelled samples")
    groups = action(_groups, "list groups of unlabelled samples that may be new classes")
    suspects = action(_suspects, "list the labels that are likely wrong")
    for one in (doubts, groups, suspects):
        one.add_argument("--csv", action="store_true", help="print a table to fill in and give to `model label`")
    confirm = action(_confirm, "remember that suspect labels are right")
    skip = action(_skip, "no longer offer these samples for review")
    for one in (confirm, skip):
        one.add_argument("ids", nargs="+", metavar="ID")
    samples = action(_samples, "search its samples")
    samples.add_argument("--label", metavar="CLASS")
    samples.add_argument("--unlabelled", action="store_true")
    samples.add_argument("--answer", metavar="CLASS", help="by a head that had not seen their label")
    samples.add_argument("--batch", metavar="NAME")
    samples.add_argument("--id", metavar="TEXT", help="a part of their ids")
    samples.add_argument("--limit", type=int, default=100, help="default: 100")
    confusion = action(_confusion, "list which labels get which answers")
    confusion.add_argument("--version", type=int, help="default: the live one")
    rename = action(_rename_class, "rename a class, or merge it into another; the old name stays as an alias")
    retire = action(_retire_class, "never answer a class again, and keep its samples aside")
    restore = action(_restore_class, "bring a retired class back")
    for one in (rename, retire, restore):
        one.add_argument("name", metavar="CLASS")
    rename.add_argument("to", metavar="NAME")
    return [
        watch,
        feedback,
        policy,
        doubts,
        groups,
        suspects,
        confirm,
        skip,
        samples,
        confusion,
        rename,
        retire,
        restore,
    ]


def report_lines(report: Report) -> list[str]:
    return [str(report), *(f"Warning: {warning}" for warning in report.warnings)]


def table(headings: str, rows: Iterable[Iterable[Any]]) -> list[str]:
    """With tabs between its cells. The headings are given with commas."""

    def cell(value: Any) -> str:
        return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else " ".join(str(value).split())

    return ["\t".join(map(cell, row)) for row in (headings.split(","), *rows)]


def _watch(options: Namespace) -> Reply:
    found = Model(options.folder).watch(options.by, options.days, options.version)
    if not found.periods:
        return found, ["It has had no request in this time."]
    form, figures = "%Y-%m-%d" + " %H:00" * (options.by == "hour"), ("median_ms", "p95_ms", "unfamiliar", "doubtful")
    rows = (
        [f"{one.start:{form}}", one.version, one.requests, one.errors, *map(one.__getitem__, figures), one.accuracy]
        for one in found.periods
    )
    headings = "UTC,Version,Requests,Errors,Median ms,95% ms,Unfamiliar %,Doubtful %,Live accuracy"
    moved = [
        f"{one.name} has moved: {one.most} went from {one.learned:.0f}% to {one.asked:.0f}%."
        for one in found.columns
        if one.has_moved
    ]
    return found, [*table(headings, rows), *moved, *map(str, found.alarms)]


def _feedback(options: Namespace) -> Reply:
    taken = Model(options.folder).feedback(read_true_labels(Path(options.file).expanduser()))
    too_old = f" {taken.too_old:,} more are too old to count." * bool(taken.too_old)
    return taken, [f"{taken.right:,} of these {taken.counted:,} answers were right.{too_old}"]


def _policy(options: Namespace) -> Reply:
    model, changes = Model(options.folder), parse_assignments(options.changes)
    if changes:
        model.set_policy(**{key.removeprefix("policy."): value for key, value in changes.items()})
    return model.policy, [f"{name}={value}" for name, value in model.policy]


def _doubts(options: Namespace) -> Reply:
    found = Model(options.folder).doubts()
    return found, [as_table(found)] if options.csv else _lines(found)


def _suspects(options: Namespace) -> Reply:
    found = Model(options.folder).suspects()
    return found, [as_table(found)] if options.csv else _lines(found)


def _groups(options: Namespace) -> Reply:
    found = Model(options.folder).groups()
    lines = [
        line
        for number, group in enumerate(found, 1)
        for line in (f"Group {number}: {len(group.ids)} samples, taken for {group.guess}", *_lines(group.samples)[1:])
    ]
    return found, [as_table(found)] if options.csv else lines or ["No group looks like a new class."]


def _confirm(options: Namespace) -> Reply:
    Model(options.folder).confirm(options.ids)
    return {"right": options.ids}, ["These labels are no longer suspects."]


def _skip(options: Namespace) -> Reply:
    Model(options.folder).skip(options.ids)
    return {"skipped": options.ids}, ["These samples are no longer offered."]


def _samples(options: Namespace) -> Reply:
    search = {name: getattr(options, name) for name in ("label", "unlabelled", "answer", "batch", "id")}
    return (found := Model(options.folder).samples(options.limit, **search)), _lines(found)


def _confusion(options: Namespace) -> Reply:
    cells = Model(options.folder).confusion(options.version)
    return cells, table("Label,Answer,Samples", ([one.label, one.answer, one.count] for one in cells))


def _rename_class(options: Namespace) -> Reply:
    return (report := Model(options.folder).rename_class(options.name, options.to)), report_lines(report)


def _retire_class(options: Namespace) -> Reply:
    return (report := Model(options.folder).retire_class(options.name)), report_lines(report)


def _restore_class(options: Namespace) -> Reply:
    return (report := Model(options.folder).restore_class(options.name)), report_lines(report)


def _lines(samples: Iterable[Sample]) -> list[str]:
    rows = (
        [one.id, one.label, one.guess, one.confidence and f"{one.confidence:.2f}", ", ".join(one.cells or [])[:100]]
        for one in samples
    )
    return table("Id,Label,Guess,Confidence,Sample", rows)
