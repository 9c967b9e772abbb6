"""`retentia inspect`: how data would be read and split."""

import json
import shlex
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from retentia.cli import flags
from retentia.cli.paths import places_for
from retentia.shared.data.dataset import Dataset, Reading
from retentia.shared.data.inspection import Inspection, inspect, split_as_asked
from retentia.shared.data.reading import read_path
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.parts.discovery import resolved
from retentia.shared.spec.assignments import format_assignment, parse_assignments
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.overrides import resolve_applicable
from retentia.worker.engine.plugins.loading import load_plugins


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", help="a folder, a file, a dataset's id or a built-in data set")
    parser.add_argument("--preset", help="split as this preset does")
    parser.add_argument("--json", action="store_true", help="print JSON")
    flags.overrides(parser)
    flags.plugins(parser)


def run(options: Namespace) -> None:
    load_plugins(optional=resolved(options.plugins or []))
    values = parse_assignments(options.set) | {"data.source": options.path}
    found = inspect(split_as_asked(values, options.preset, partial(_read, values)))
    print(json.dumps(found.model_dump(mode="json", exclude_none=True), indent=1) if options.json else _describe(found))


def _read(values: dict[str, Any], options: DataOptions) -> Dataset:
    if not KNOWN.find("source", options.source):
        return read_path(options, places_for(options.source), lambda activity: None)
    from retentia.worker.engine.sources import read_source

    own = resolve_applicable("demo", values).source
    return read_source(options, places_for(options.source), lambda activity: None, own)


def _describe(found: Inspection) -> str:
    sections = {
        "Classes": [f"{name}: {count:,}" for name, count in zip(found.classes, found.class_counts, strict=True)],
        "Tasks": [
            f"{n}. {task.name}: {task.train:,} training, {task.test:,} test" for n, task in enumerate(found.tasks, 1)
        ],
        "Columns": [
            f"{name}: {kind}" + (f" ({why})" if (why := (found.ignored or {}).get(name)) else "")
            for name, kind in (found.columns or {}).items()
        ],
        "Skipped": [f"{skipped.path}: {skipped.reason}" for skipped in found.skipped],
        "How it was read": [_with_alternative(reading) for reading in found.readings if not reading.warns],
        "Warnings": found.warnings,
    }
    blocks = ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([f"{found.samples:,} samples", *blocks])


def _with_alternative(reading: Reading) -> str:
    others = (shlex.quote(format_assignment(*item)) for item in (reading.other or {}).items())
    return reading.text + "".join(f" ({reading.other_title}: --set {other})" for other in others)
