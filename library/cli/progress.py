"""Training an experiment's folder here, with progress bars."""

import signal
import threading
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from retentia.cli.commands.train import pace
from retentia.shared.db.workers import Device
from retentia.shared.experiments.labels import label_of
from retentia.shared.results import events
from retentia.worker.jobs.processes import stand_by
from retentia.worker.jobs.slots import cores, find_devices, plan_slots
from retentia.worker.launchers.local import Runner


def run_here(runner: Runner, names: Sequence[str], slots: int | None, **environment: str) -> bool:
    """False if it was asked to stop."""
    experiment, stopped = runner.experiment, threading.Event()
    if not (left := [name for name in names if not experiment.is_done(name)]):
        return True
    devices = find_devices()
    planned = [slot | environment for slot in plan_slots(devices, slots or _every_core(devices))]
    if all(device.kind == "cpu" for device in devices):
        stand_by(planned[0])

    def ask_to_stop(number: int, _: Any) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one does not wait for the checkpoints.
        stopped.set()
        threading.Thread(target=runner.stop).start()

    def label(name: str) -> str:
        run = experiment.planned(name)
        return label_of(run.spec.method.name, run.varied, experiment.parts)

    texts = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[doing]}"))
    columns = next(texts), BarColumn(20), TaskProgressColumn(), next(texts)
    with Progress(*columns, console=Console(stderr=True, markup=False, highlight=False), refresh_per_second=2) as bars:
        whole = bars.add_task(f"{len(names):,} runs", total=len(names), completed=len(names) - len(left), doing="")
        lines: dict[str, TaskID] = {}

        def show(name: str, event: events.Event) -> None:
            if isinstance(event, events.Progress):
                if name not in lines:
                    lines[name] = bars.add_task(label(name), total=None, doing="")
                bars.update(
                    lines[name],
                    completed=event.step,
                    total=event.total_steps or None,
                    doing=f"{event.activity}  {pace(event)}",
                )

        def conclude(name: str) -> None:
            if name in lines:
                bars.remove_task(lines.pop(name))
            if ended := experiment.ended(name):
                bars.advance(whole)
                bars.console.print(f"{label(name)}: {ended.error or _outcome(runner, name)}", soft_wrap=True)

        runner.on_event, runner.on_end = show, conclude
        earlier = {number: signal.signal(number, ask_to_stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            runner.run(names, planned)
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
    return not stopped.is_set()


def _every_core(devices: list[Device]) -> int | None:
    """Where there is no GPU. Unlike a server's worker, it has the machine to itself."""
    return None if any(device.kind != "cpu" and not device.problem for device in devices) else cores()


def _outcome(runner: Runner, name: str) -> str:
    result = runner.experiment.result(name)
    if not (result and result.is_whole):
        return "stopped early"
    return f"{next(iter(result.measures.values())).acc or 0:.2f} on the {result.scored_on} set"
