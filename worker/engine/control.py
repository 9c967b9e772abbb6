"""How whoever started a piece of work follows it, stops it and fences it."""

from collections.abc import Callable
from dataclasses import dataclass

from retentia.shared.results.events import Emit, Report, reporting


class Stopped(Exception):
    """The work was asked to stop, and goes on from its checkpoint when it is started again."""


@dataclass(frozen=True)
class Control:
    """The defaults suit work that is called directly and not as a job: it is silent, and nothing stops it."""

    emit: Emit = lambda event: None
    should_stop: Callable[[], bool] = lambda: False
    """Asked between steps. Once it is true, the work writes a checkpoint and raises `Stopped`."""
    job: str | None = None
    """The job's id, by which an attempt finds what an earlier attempt at the same job has left."""
    token: int = 0
    """The fencing token of the job's lease, which is higher for each attempt."""
    confirm: Callable[[], None] = lambda: None
    """Called just before the change that users see, such as a version going live. It returns only if the job still
    has its lease and has not been cancelled, and from then on the job cannot be cancelled."""

    def progress(self) -> Report:
        """Makes a function by which work with no steps says what it is doing. It raises `Stopped` if that is asked."""

        def check() -> None:
            if self.should_stop():
                raise Stopped

        return reporting(self.emit, check)
