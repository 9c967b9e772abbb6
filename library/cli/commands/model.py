"""`retentia model`: a model's folder, with no server."""

import json
import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_jsonable_python
from rich.console import Console

from retentia.cli import flags, following
from retentia.cli.model_loop import Reply, add_actions, report_lines, table
from retentia.model import Model
from retentia.shared.errors import InputError
from retentia.shared.models.records import Report, Unused
from retentia.shared.models.serving.graphs import HOLDS_DATA
from retentia.shared.results import events
from retentia.shared.spec.assignments import parse_assignments
from retentia.training import load_plugins

_KEPT_BACK = 3


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(perform: Callable[..., Reply], about: str) -> ArgumentParser:
        added = actions.add_parser(perform.__name__.lstrip("_").replace("_", "-"), help=about)
        added.add_argument("folder", metavar="DIR", help="the model's")
        added.set_defaults(perform=perform, plugins=None, json=False)
        return added

    create = action(_create, "make one, from a preset or a finished run")
    origin = create.add_mutually_exclusive_group()
    origin.add_argument("--preset", default="pretrained", help="default: pretrained")
    origin.add_argument("--run", metavar="DIR", help="as given to train --out")
    update = action(
        _update, "learn a batch; a version that passes the check goes live, and one that does not exits with 3"
    )
    update.add_argument("path", help="a folder, an archive, NumPy's arrays or a table, with any share of labels")
    update.add_argument("--name", help="the batch's; default: the path's own")
    following.add_arguments(actions.add_parser("follow", help=following.ABOUT))
    label = action(_label, "take labels for ids; with no file, list the samples that are most worth labelling")
    label.add_argument("file", nargs="?", help="a table of ids and labels")
    predict = action(_predict, "classify a file, all files under a folder, or texts")
    predict.add_argument("paths", nargs="*", metavar="PATH")
    predict.add_argument("--text", action="append", default=[], help="a text itself; may be given again")
    erase = action(_erase, "take samples out of every version")
    erase.add_argument("ids", nargs="*", metavar="ID", help="as in january/cat/12.png")
    erase.add_argument("--batch", action="append", default=[], metavar="NAME", help="all of its samples")
    promote = action(_promote, "make a version live; also how to roll back")
    promote.add_argument("version", type=int)
    include = action(_include, "take in a batch or labels that were held or rolled back; it needs no files")
    include.add_argument("batch", help="its name, or the number of the version that saved the labels")
    drop = action(_drop, "free the disk that old versions take; their reports stay")
    drop.add_argument("versions", nargs="+", type=int, metavar="VERSION")
    readmit = action(_readmit, "let later batches bring samples that were erased by their ids")
    readmit.add_argument("ids", nargs="*", metavar="ID", help="default: all")
    export = action(_export, "write a version as ONNX, or the map that carries its parent's vectors to it")
    export.add_argument("--onnx", metavar="FILE")
    export.add_argument("--map", metavar="FILE", help="an .npz")
    pin = action(_pin, "keep a trusted test set; no version learns from it, and one that loses on it is held")
    pin.add_argument("path", help="labelled data, as update takes it")
    pin.add_argument("--name", help="default: the path's own")
    unpin = action(_unpin, "let a pinned set go")
    unpin.add_argument("name")
    classes = action(_classes, "list each class's recall and precision")
    threshold = action(_threshold, "answer a class whenever its chance is so high, and otherwise not")
    threshold.add_argument("name", metavar="CLASS")
    threshold.add_argument("chance", nargs="?", type=float, help="such as 0.2; with none, the threshold goes")
    for one in (create, update, pin):
        flags.overrides(one)
    for one in (create, update, label, predict, include, erase, pin):
        flags.plugins(one)
    for one in (predict, export, classes):
        one.add_argument("--version", type=int, help="default: the live one")
    show = action(_show, "list its versions")
    changing = update, label, erase, promote, include, drop, readmit, pin, threshold
    for one in (*changing, predict, classes, show, *add_actions(action)):
        one.add_argument("--json", action="store_true", help="print JSON")


def run(options: Namespace) -> int:
    if options.plugins:
        load_plugins(*options.plugins)
    reply, lines = options.perform(options)
    print(json.dumps(to_jsonable_python(reply), indent=1) if options.json else "\n".join(lines))
    return _KEPT_BACK if isinstance(reply, Report) and not reply.ship else 0


def _create(options: Namespace) -> Reply:
    with _progress() as show:
        overrides = parse_assignments(options.set)
        model = Model.create(options.folder, options.preset, overrides, run=options.run, on_event=show)
    advice = f"Give it a batch: retentia model update {options.folder} PATH"
    return None, report_lines(model.versions[0]) if options.run else [advice]


def _update(options: Namespace) -> Reply:
    with _progress() as show:
        report = Model(options.folder).update(options.path, options.name, parse_assignments(options.set), on_event=show)
    return report, report_lines(report)


def _label(options: Namespace) -> Reply:
    if options.file is None:
        return (ids := Model(options.folder).to_label()), ids
    return (report := Model(options.folder).label(options.file)), report_lines(report)


def _pin(options: Namespace) -> Reply:
    with _progress() as show:
        pinned = Model(options.folder).pin(options.path, options.name, parse_assignments(options.set), on_event=show)
    scores = [f"Version {version} gets {score:.1f}% of them right." for version, score in pinned.scores.items()]
    lines = [f"Pinned {pinned.count:,} samples as {pinned.name}.", *scores]
    return pinned, [*lines, *(f"Warning: {warning}" for warning in pinned.warnings)]


def _unpin(options: Namespace) -> Reply:
    Model(options.folder).unpin(options.name)
    return None, [f"{options.name} is no longer pinned."]


def _classes(options: Namespace) -> Reply:
    scores = Model(options.folder).classes(getattr(options, "version", None))
    rows = (
        [one.name, one.labels, one.recall, one.precision, one.threshold and f"{one.threshold:g}"]
        + [f"Also: {', '.join(one.aliases)}"] * bool(one.aliases)
        + ["Retired"] * one.is_retired
        for one in scores
    )
    return scores, table("Class,Labels,Recall,Precision,Threshold", rows)


def _threshold(options: Namespace) -> Reply:
    (model := Model(options.folder)).set_threshold(options.name, options.chance)
    return _classes(options) if model.live else (None, ["It holds once a version is live."])


def _predict(options: Namespace) -> Reply:
    # A sentence may come without --text, since it is plainly no path.
    paths = [Path(one) if " " not in one or os.path.exists(one) else one for one in options.paths]  # noqa: PTH110
    answers = Model(options.folder).predict([*paths, *options.text] or None, options.version)
    if len(answers) == 1 and answers[0].error:
        raise InputError("path", f"{answers[0].id}: {answers[0].error.rstrip('.')}.")
    return answers, [
        f"{one.id}\t"
        + (one.error or f"{one.label}\t{one.confidence:.2f}" + "\tunfamiliar" * bool(one.unfamiliar))
        + "\ttruncated" * one.truncated
        + (f"\t{one.warning}" if one.warning else "")
        for one in answers
    ]


def _erase(options: Namespace) -> Reply:
    erasure = Model(options.folder).erase(options.ids, batches=options.batch)
    versions = ", ".join(map(str, erasure.trained_versions))
    trained = f"The encoders of these versions have trained on them, and cannot unlearn: {versions}."
    return erasure, [
        f"Erased from every version: {erasure.erased:,}.",
        trained if versions else "No encoder trained on them.",
        *(f"Removed from the upload {name}." for name in erasure.changed_uploads),
        *(f"Deleted the upload {name}." for name in erasure.deleted_uploads),
        *(f"They remain in: {place}" for place in erasure.remaining),
    ]


def _promote(options: Namespace) -> Reply:
    unused = Model(options.folder).promote(options.version)
    lines = [f"Version {options.version} is live.", *_advice(options.folder, unused)]
    return {"live": options.version, "unused": unused}, lines


def _include(options: Namespace) -> Reply:
    return (report := Model(options.folder).include(options.batch)), report_lines(report)


def _drop(options: Namespace) -> Reply:
    Model(options.folder).drop(*options.versions)
    return {"dropped": options.versions}, [f"Dropped {', '.join(map(str, options.versions))}. The reports stay."]


def _readmit(options: Namespace) -> Reply:
    count = Model(options.folder).readmit(options.ids or None)
    return {"readmitted": count}, [f"Erased samples that may now come in again: {count:,}."]


def _advice(folder: str, unused: list[Unused]) -> list[str]:
    return [
        f"Not in use: {one}. To take it in: retentia model include {shlex.join([folder, one.name])}" for one in unused
    ]


def _export(options: Namespace) -> Reply:
    if not (options.onnx or options.map):
        raise InputError("--onnx", "name a file to write, with --onnx or --map.")
    Model(options.folder).export(options.onnx, options.version, map=options.map)
    return None, [f"Wrote {file}" for file in (options.onnx, options.map) if file] + [HOLDS_DATA] * bool(options.onnx)


def _show(options: Namespace) -> Reply:
    live, versions = (model := Model(options.folder)).live, model.versions
    lines = [f"{'*' if one.version == live else ' '} {one.summary}" for one in versions]
    lines += _advice(options.folder, unused := model.unused)
    lines += [f"Pinned: {one.name}, of {one.count:,} samples." for one in model.pins]
    return {"live": live, "versions": versions, "unused": unused, "pins": model.pins}, lines or [
        "It has no version yet."
    ]


@contextmanager
def _progress() -> Iterator[events.Emit]:
    with Console(stderr=True, markup=False).status("Starting") as status:

        def show(event: events.Event) -> None:
            if isinstance(event, events.Progress):
                status.update(event.activity.replace("[", r"\["))
            elif isinstance(event, events.Measured):
                print(event.text, file=sys.stderr)

        yield show
