"""What the commands that train share: progress bars, and Ctrl-C."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from retentia.shared.results import events


class Bars(Progress):
    """Progress bars on standard error. Their texts are never read as markup."""

    def __init__(self) -> None:
        label, doing = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[doing]}"))
        console = Console(stderr=True, markup=False, highlight=False)
        super().__init__(label, BarColumn(20), TaskProgressColumn(), doing, console=console, refresh_per_second=2)

    def show(self, line: TaskID, progress: events.Progress) -> None:
        doing, speed, left = progress.activity, progress.samples_per_second, progress.seconds_left
        if speed is not None and left is not None:
            doing += f"  {speed:,.0f} samples/s, {timedelta(seconds=round(left))} left"
        self.update(line, completed=progress.step, total=progress.total_steps or None, doing=doing)


@contextmanager
def on_interrupt(stop: Callable[[], object]) -> Iterator[None]:
    """Calls `stop` at the first Ctrl-C or SIGTERM. A second one ends the process, and waits for no checkpoint."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop()

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
