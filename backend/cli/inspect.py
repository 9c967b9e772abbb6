"""`retentia inspect`: how data would be read and split."""

from argparse import Namespace

from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.dataset import Places
from retentia.shared.data.inspection import Inspection, inspect
from retentia.shared.data.reading import read_path
from retentia.shared.data.split import most_tasks, split
from retentia.shared.spec import resolve
from retentia.shared.spec.assignments import parse_assignments


def run(options: Namespace) -> None:
    values = parse_assignments(options.set) | {"data.source": options.path}
    # The papers' image preset leaves the data's other options at their defaults.
    wanted = resolve(options.preset or "paper-cifar10", values).data
    if wanted.source in BUILTINS:
        from retentia.worker.engine.sources import read_source

        data = read_source(wanted, Places(), lambda activity: None)
    else:
        data = read_path(wanted, Places(), lambda activity: None)
    if not options.preset and "data.tasks" not in values:
        wanted = wanted.model_copy(update={"tasks": min(wanted.tasks, most_tasks(wanted, data.outline))})
    found = inspect(split(data, wanted))
    print(found.model_dump_json(indent=1, exclude_none=True) if options.json else _describe(found))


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
