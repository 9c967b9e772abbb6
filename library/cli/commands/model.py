"""`retentia model`: a model's folder, with no server."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console

from retentia.model import Model
from retentia.shared.errors import InputError
from retentia.shared.models.records import Report
from retentia.shared.results import events
from retentia.shared.spec.assignments import parse_assignments
from retentia.training import load_plugins


def run(options: Namespace) -> int:
    if getattr(options, "plugins", None):
        load_plugins(*options.plugins)
    if options.action == "create":
        with _progress() as show:
            model = Model.create(
                options.folder, options.preset, parse_assignments(options.set), run=options.run, on_event=show
            )
        print(
            _told(model.versions[0]) if options.run else f"Give it a batch: retentia model update {options.folder} PATH"
        )
        return 0
    reply, lines = _ACTIONS[options.action](Model(options.folder), options)
    print(json.dumps(to_jsonable_python(reply), indent=1) if getattr(options, "json", False) else "\n".join(lines))
    return 0


def _update(model: Model, options: Namespace) -> tuple[Any, list[str]]:
    with _progress() as show:
        report = model.update(options.path, options.name, parse_assignments(options.set), on_event=show)
    return report, [_told(report)]


def _label(model: Model, options: Namespace) -> tuple[Any, list[str]]:
    if options.file is None:
        return (ids := model.to_label()), ids
    return (report := model.label(options.file)), [_told(report)]


def _predict(model: Model, options: Namespace) -> tuple[Any, list[str]]:
    answers = model.predict(options.paths, options.version)
    if len(answers) == 1 and answers[0].error:
        raise InputError("path", f"{answers[0].id}: {answers[0].error}.")
    return answers, [
        f"{one.id}\t" + (one.error or f"{one.label}\t{one.confidence:.2f}" + "\tunfamiliar" * bool(one.unfamiliar))
        for one in answers
    ]


def _erase(model: Model, options: Namespace) -> tuple[Any, list[str]]:
    erasure = model.erase(options.ids, batches=options.batch)
    versions = ", ".join(map(str, erasure.trained_versions))
    trained = f"The encoders of these versions have trained on them, and cannot unlearn: {versions}."
    return erasure, [
        f"Erased from every version: {erasure.erased:,}.",
        trained if versions else "No encoder trained on them.",
    ]


def _promote(model: Model, options: Namespace) -> tuple[Any, list[str]]:
    model.promote(options.version)
    return {"live": options.version}, [f"Version {options.version} is live."]


def _export(model: Model, options: Namespace) -> tuple[Any, list[str]]:
    if not (options.onnx or options.map):
        raise InputError("--onnx", "name a file to write, with --onnx or --map.")
    model.export(options.onnx, options.version, map=options.map)
    return None, [f"Wrote {file}" for file in (options.onnx, options.map) if file]


def _show(model: Model, options: Namespace) -> tuple[Any, list[str]]:
    live, versions = model.live, model.versions
    lines = [f"{'*' if one.version == live else ' '} {one.summary}" for one in versions]
    return {"live": live, "versions": versions}, lines or ["It has no version yet."]


_ACTIONS = {one.__name__[1:]: one for one in (_update, _label, _predict, _erase, _promote, _export, _show)}


def _told(report: Report) -> str:
    return "\n".join([str(report), *(f"Warning: {warning}" for warning in report.warnings)])


@contextmanager
def _progress() -> Iterator[events.Emit]:
    with Console(stderr=True, markup=False).status("Starting") as status:

        def show(event: events.Event) -> None:
            if isinstance(event, events.Progress):
                status.update(event.activity.replace("[", r"\["))
            elif isinstance(event, events.Measured):
                print(event.text, file=sys.stderr)

        yield show
