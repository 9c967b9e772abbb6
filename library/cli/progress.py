"""Training an experiment's folder here, with progress bars."""

from collections.abc import Sequence

from rich.progress import TaskID

from retentia.cli.terminal import Bars, on_interrupt
from retentia.shared.db.workers import Device
from retentia.shared.experiments.labels import label_of
from retentia.shared.results import events
from retentia.worker.jobs.processes import preload
from retentia.worker.jobs.slots import cores, find_devices, main_slots, spare_slots
from retentia.worker.launchers.local import Runner


def run_here(runner: Runner, names: Sequence[str], slots: int | None, **environment: str) -> bool:
    """Trains those of these runs that are not done. Returns False if it was interrupted."""
    experiment = runner.experiment
    if not (left := [name for name in names if not experiment.is_done(name)]):
        return True
    devices = find_devices()
    for slot in (planned := main_slots(devices, slots or _every_core(devices))):
        slot.environment.update(environment)
    if all(device.kind == "cpu" for device in devices):
        preload(planned[0].environment)

    def label(name: str) -> str:
        run = experiment.planned(name)
        return label_of(run.spec.method.name, run.varied, experiment.parts, run.spec)

    with Bars() as bars, on_interrupt(runner.scheduler.stop):
        whole = bars.add_task(f"{len(names):,} runs", total=len(names), completed=len(names) - len(left), doing="")
        lines: dict[str, TaskID] = {}

        def show(name: str, event: events.Event) -> None:
            if isinstance(event, events.Progress):
                if name not in lines:
                    lines[name] = bars.add_task(label(name), total=None, doing="")
                bars.show(lines[name], event)

        def conclude(name: str) -> None:
            if name in lines:
                bars.remove_task(lines.pop(name))
            if ended := experiment.ended(name):
                bars.advance(whole)
                bars.console.print(f"{label(name)}: {ended.error or _outcome(runner, name)}", soft_wrap=True)

        runner.on_event, runner.on_end = show, conclude
        return runner.run(names, [*planned, *spare_slots(planned)])


def _every_core(devices: list[Device]) -> int | None:
    """A slot for each core if there is no GPU: unlike a server's worker, this command has the machine to itself."""
    return None if any(device.kind != "cpu" and not device.problem for device in devices) else cores()


def _outcome(runner: Runner, name: str) -> str:
    result = runner.experiment.result(name)
    if not (result and result.is_whole):
        return "stopped early"
    return f"{next(iter(result.measures.values())).acc or 0:.2f} on the {result.scored_on} set"
