"""`retentia train`: one run, with no server."""

import signal
import threading
from argparse import Namespace
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table

from retentia.shared import events
from retentia.shared.data.reading import check_against, outline
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.metrics import mean
from retentia.shared.result import Result
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.assignments import parse_assignments


def run(options: Namespace) -> int:
    spec = resolve(options.preset, parse_assignments(options.set))
    check_against(spec, outline(spec.data, Path()))  # Before torch is imported, so that a mistake is told at once.
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(options.out / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError("--out", f"another process is training in {options.out}. Name another folder.") from None
    except OSError as error:
        raise InputError("--out", f"cannot write to {options.out}: {error.strerror}. Name another folder.") from None
    with lock:
        result = _train(spec, options.out)
    if result is None:
        Console(stderr=True).print("Stopped. Run the same command to go on from here.")
        return 130
    _show(result, options.out)
    return 0


def _train(spec: Spec, out: Path) -> Result | None:
    from retentia.worker.engine.allocator import keep_freed_memory
    from retentia.worker.engine.failures import explain
    from retentia.worker.engine.trainer import Stopped, train

    keep_freed_memory()
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # A second one does not wait for the checkpoint.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_stop)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[pace]}")
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        line = bar.add_task("Starting", total=None, pace="")

        def show(event: events.Event) -> None:
            if isinstance(event, events.Progress):
                total = event.total_steps or None
                bar.update(line, description=event.activity, completed=event.step, total=total, pace=_pace(event))
            elif isinstance(event, events.Scored) and event.result.accuracy:
                learned = event.result.stages[len(event.result.accuracy) - 1].learned
                bar.console.print(f"After task {learned}: Acc {_score(event.result.acc)}", highlight=False)

        try:
            return train(spec, out, show, should_stop=stop.is_set)
        except Stopped:
            return None
        except Exception as error:
            if cause := explain(error):
                raise RetentiaError(cause) from None
            raise


def _pace(progress: events.Progress) -> str:
    if progress.samples_per_second is None or progress.seconds_left is None:
        return ""
    return f"{progress.samples_per_second:,.0f} samples/s, {timedelta(seconds=round(progress.seconds_left))} left"


def _score(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _show(result: Result, out: Path) -> None:
    table = Table("", box=box.SIMPLE_HEAD, title=f"Accuracy, {result.protocol}, on the {result.scored_on} set")
    for heading in (*(f"Task {number}" for number in range(1, len(result.tasks) + 1)), "Acc", "Fgt"):
        table.add_column(heading, justify="right")

    def add(name: str, values: Iterable[float | None]) -> None:
        table.add_row(name, *map(_score, values))

    for stage, row, acc, fgt in zip(result.stages, result.accuracy, result.acc_by_row, result.fgt_by_row, strict=True):
        add(f"After task {stage.learned}", [*row, acc, fgt])
    table.add_section()
    for name, floor in (("Untrained", result.untrained), ("Raw kNN", result.raw), ("Majority", result.majority)):
        add(name, [*floor, mean(floor)])
    # As wide as the table needs: a narrow terminal would otherwise cut the figures short.
    console = Console(markup=False, highlight=False, width=40 + 11 * (len(result.tasks) + 2))
    console.print(table)
    print(f"Acc {_score(result.acc)}, Fgt {_score(result.fgt)}; {result.steps:,} steps in {result.seconds:.1f} s")
    for warning in result.warnings:
        print(f"Warning: {warning}")
    print(f"The result is in {out / 'result.json'}")
