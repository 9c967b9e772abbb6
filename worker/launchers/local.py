"""Training an experiment's folder on this machine, with no server. The folder takes the place of SQL."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice

from retentia.shared.errors import InputError
from retentia.shared.experiments.folder import ENDING, EVENTS, Ended, ExperimentFolder
from retentia.shared.experiments.sharing import LOOK_AHEAD, Dumped, first_task_of, next_run
from retentia.shared.experiments.tuning import CLASH, trial_number
from retentia.shared.jobs import MAX_CRASHES, Ending, Slot
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Event, EventPacker, Recorded, Scored
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import exclusive
from retentia.worker.jobs.protocol import Job
from retentia.worker.jobs.scheduler import Scheduler

_CURATING = "method.curate needs the page. Give the edits in method.edits, or use a server."


@dataclass
class Runner:
    experiment: ExperimentFolder
    places: DataPaths
    plugins: list[str]
    loggers: list[str] = field(default_factory=list)
    on_event: Callable[[str, Event], None] = lambda name, event: None
    on_end: Callable[[str], None] = lambda name: None

    def __post_init__(self) -> None:
        self._queued, self._crashes, self._furthest = list[str](), Counter[str](), Counter[str]()
        self._in_first_task: dict[str, str | None] = {}
        self._has_one_slot = True
        self.scheduler = Scheduler(
            lambda free: ((place, claim) for place, slot in free if (claim := self._claim(slot)))
        )

    def run(self, names: Sequence[str], slots: Sequence[Slot]) -> bool:
        """Trains those of these runs that are not done, each once its trials are. Returns False if it was stopped."""
        self._queued = [name for name in names if not self.experiment.is_done(name)]
        self._has_one_slot = len(slots) == 1
        with closing(self.scheduler):
            self.scheduler.run(slots, until_idle=True)
            return not self.scheduler.is_stopping

    def _claim(self, slot: Slot) -> "_FolderClaim | None":
        experiment = self.experiment
        if not (ready := dict(islice(self._ready(), 1 if self._has_one_slot else LOOK_AHEAD))):
            return None
        queued = [(first_task_of(spec, experiment.parts), spec) for spec in ready.values()]
        name = list(ready)[at := next_run(queued, set(self._in_first_task.values()), experiment.parts)]
        if slot.admits and not slot.admits(name, ready[name]):
            return None
        self._queued.remove(name)
        self._in_first_task[name], spec = queued[at]
        own = {"places": self.places, "plugins": self.plugins, "loggers": self.loggers}
        own["experiment"] = f"{experiment.manifest.id} {experiment.path.resolve()}"  # A copy of it is trained anew.
        return _FolderClaim(self, Job(id=name, kind="run", folder=experiment.folder(name), options=spec, **own))

    def _ready(self) -> Iterator[tuple[str, Dumped]]:
        """The queued runs that could start, with their specs. One whose tuned values clash ends here."""
        experiment = self.experiment
        for name in list(self._queued):
            if all(map(experiment.is_done, reversed(experiment.before(name)))):
                try:
                    yield name, experiment.ready(name).spec.model_dump(mode="json")
                except InputError as error:
                    self._queued.remove(name)
                    self._end(name, Ended(error=f"{CLASH} {error}"))
                    self.on_end(name)

    def note_progress(self, name: str, event: Recorded) -> None:
        if event.number > self._furthest[name]:
            self._furthest[name], self._crashes[name] = event.number, 0
        if isinstance(event, Scored) and event.result.steps:
            self._in_first_task.pop(name, None)

    def conclude(self, name: str, ending: Ending) -> None:
        """As on a server, a run that has crashed or was stopped from outside is queued again."""
        self._in_first_task.pop(name, None)
        self._crashes[name] += ending.outcome == "crashed"
        ending = ending.for_good() if self._crashes[name] >= MAX_CRASHES else ending
        if ending.outcome in ("stopped", "crashed"):
            self._queued.insert(0, name)
            return
        error = _CURATING if ending.outcome == "curating" else ending.error
        # A trial that its values have failed is spent, so that its row goes on. Any other run may yet succeed.
        is_spent = ending.cause != "files" and bool(trial_number(self.experiment.manifest.runs[name].varied))
        self._end(name, Ended(error=error, is_final=not error or is_spent or ending.cause == "divergence"))

    def _end(self, name: str, ended: Ended) -> None:
        write_whole(self.experiment.folder(name) / ENDING, ended.model_dump_json().encode())


class _FolderClaim:
    """It holds the run's lock, and writes its history afresh, since each attempt repeats all of it."""

    def __init__(self, runner: Runner, job: Job) -> None:
        self._runner, self.job, self._packer, self._held = runner, job, EventPacker(), ExitStack()
        self._ending: Ending | None = None
        self._held.enter_context(exclusive(job.folder, "--out"))
        (job.folder / ENDING).unlink(missing_ok=True)
        self._history = self._held.enter_context((job.folder / EVENTS).open("w", encoding="utf-8"))

    def report(self, events: Sequence[Event], confirm: bool, ending: Ending | None) -> None:
        for event in events:
            if isinstance(event, Recorded):
                print(json.dumps(self._packer.pack(event.model_dump(mode="json"))), file=self._history, flush=True)
                self._runner.note_progress(self.job.id, event)
            self._runner.on_event(self.job.id, event)
        self._ending = ending

    def close(self) -> None:
        self._held.close()
        if self._ending:
            self._runner.conclude(self.job.id, self._ending)
        self._runner.on_end(self.job.id)
