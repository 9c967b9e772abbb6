"""`retentia inspect`: how data would be read and split."""

from argparse import Namespace

from retentia.backend.cli.places import places_for
from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.dataset import Dataset
from retentia.shared.data.inspection import Inspection, inspect, split_as_asked
from retentia.shared.data.reading import read_path
from retentia.shared.spec.assignments import parse_assignments
from retentia.shared.spec.data import DataOptions


def run(options: Namespace) -> None:
    values = parse_assignments(options.set) | {"data.source": options.path}
    found = inspect(split_as_asked(values, options.preset, _read))
    print(found.model_dump_json(indent=1, exclude_none=True) if options.json else _describe(found))


def _read(options: DataOptions) -> Dataset:
    if options.source not in BUILTINS:
        return read_path(options, places_for(options.source), lambda activity: None)
    from retentia.worker.engine.sources import read_source

    return read_source(options, places_for(options.source), lambda activity: None)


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
        "Warnings": found.warnings,
    }
    blocks = ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([f"{found.samples:,} samples", *blocks])
