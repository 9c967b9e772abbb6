"""`retentia train`: one run, with no server."""

import atexit
import gc
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from retentia.cli import flags
from retentia.cli.paths import places_for
from retentia.cli.terminal import Bars, on_interrupt
from retentia.shared.data.reading import check_against, outline
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.parts.discovery import resolved
from retentia.shared.results import events
from retentia.shared.results.conditions import WITHOUT_COPIES
from retentia.shared.results.metrics import mean
from retentia.shared.results.result import Result
from retentia.shared.settings import Settings
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.assignments import parse_assignments
from retentia.shared.storage.checkpoints import share_checkpoints
from retentia.shared.storage.runs import CHECKPOINTS, PARENT, boundary_files, exclusive
from retentia.worker.engine.plugins.loading import load_plugins


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="for result.json and the checkpoints")
    parser.add_argument("--preset", default="demo", help="default: demo")
    parser.add_argument("--fork", type=Path, metavar="DIR", help="start from the run in this folder")
    parser.add_argument("--after", type=int, metavar="TASK", help="where to fork it; default: its last finished task")
    flags.overrides(parser)
    flags.plugins(parser)


def run(options: Namespace) -> int:
    load_plugins(optional=resolved(options.plugins or []))
    spec = resolve(options.preset, parse_assignments(options.set))
    check_against(spec, outline(spec.data, places_for(spec.data.source)))  # Before torch is imported, which is slow.
    with exclusive(options.out, "--out"):
        if options.fork and not any((options.out / name).exists() for name in (CHECKPOINTS, PARENT)):
            _fork(options.fork, options.after, options.out)
        result = _train(spec, options.out)
    if result is None:
        Console(stderr=True).print("Stopped. Run the same command to go on from here.")
        return 130
    _show(result, options.out)
    return 0


def _fork(parent: Path, after_task: int | None, out: Path) -> None:
    if not (reached := max(boundary_files(parent), default=0)):
        raise InputError("--fork", f"{parent} holds no run that has finished a task.")
    if after_task is not None and not 1 <= after_task <= reached:
        raise InputError("--after", f"the run in {parent} has finished {reached} tasks. Use 1 to {reached}.")
    if after_task and after_task not in boundary_files(parent):
        raise InputError("--after", f"the run in {parent} has no checkpoint from task {after_task}. Use {reached}.")
    share_checkpoints(parent, out, after_task or reached)


def _train(spec: Spec, out: Path) -> Result | None:
    from retentia.worker.engine.control import Stopped
    from retentia.worker.engine.hardware.allocator import keep_freed_memory
    from retentia.worker.engine.hardware.failures import explain
    from retentia.worker.engine.running.trainer import AwaitsCuration, train
    from retentia.worker.jobs.loggers import logging_to

    keep_freed_memory()
    atexit.register(gc.freeze)  # Or Python would take half a second over the garbage, as it exits.
    stop = threading.Event()
    with Bars() as bar, on_interrupt(stop.set):
        line = bar.add_task("", total=None, doing="Starting")

        def show(event: events.Event) -> None:
            if isinstance(event, events.Progress):
                bar.show(line, event)
            elif isinstance(event, events.Scored) and event.result.accuracy:
                learned = event.result.stages[len(event.result.accuracy) - 1].learned
                protocol, scores = next(iter(event.result.measures.items()))
                bar.console.print(f"After task {learned}: {_score(scores.acc)} ({protocol})")

        try:
            with logging_to(Settings().loggers, spec, out, show) as emit:
                places = places_for(spec.data.source)
                return train(spec, out, emit, places=places, should_stop=stop.is_set, is_new_request=True)
        except AwaitsCuration as waiting:
            raise waiting.as_advice() from None
        except Stopped:
            return None
        except Exception as error:
            if cause := explain(error):
                raise RetentiaError(cause) from None
            raise


def _score(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _show(result: Result, out: Path) -> None:
    protocol, scores = next(iter(result.measures.items()))
    title, name = ("With no labels", "Retrieval") if result.label_free else ("Accuracy", "Acc")
    table = Table("", box=box.SIMPLE_HEAD, title=f"{title}, {protocol}, on the {result.scored_on} set")
    for heading in (*(f"Task {number}" for number in range(1, len(result.tasks) + 1)), name, "Fgt"):
        table.add_column(heading, justify="right")

    def add(name: str, values: Iterable[float | None]) -> None:
        table.add_row(name, *map(_score, values))

    for stage, row, acc, fgt in zip(result.stages, scores.accuracy, scores.acc_by_row, scores.fgt_by_row, strict=True):
        add(f"After task {stage.learned}", [*row, acc, fgt])
    table.add_section()
    chance = "Chance" if result.label_free else "Majority"
    for label, floor in (
        ("Pretrained" if result.pretrained else "Untrained", scores.untrained),
        ("Raw kNN", scores.raw),
        (chance, scores.majority),
    ):
        add(label, [*floor, mean(floor)])
    # As wide as the table needs: a narrow terminal would otherwise cut the figures short.
    console = Console(markup=False, highlight=False, width=40 + 11 * (len(result.tasks) + 2))
    console.print(table)
    print(f"{name} {_score(scores.acc)}, Fgt {_score(scores.fgt)}; {result.steps:,} steps in {result.seconds:.1f} s")
    if result.is_class_il(protocol):
        print(f"Over all test samples: last {_score(result.last_acc)}, average {_score(result.average_acc)}")
    print(result.conditions[protocol])
    if beside := result.protocols.get(protocol + WITHOUT_COPIES):
        print(f"Without the test samples that have a copy in training: {name} {_score(beside.acc)}")
    for warning in result.warnings:
        print(f"Warning: {warning}")
    print(f"The result is in {out / 'result.json'}")
