"""Training an experiment's folder on this machine, with no server. Its jobs are those of a worker."""

import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from retentia.shared.experiments.folder import ENDING, EVENTS, Ended, ExperimentFolder
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import EVENT, Event, EventPacker, Recorded
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import exclusive
from retentia.worker.jobs.processes import JobProcess
from retentia.worker.jobs.protocol import Ending, Job

_FOR_EVER = 10**7  # There is no lease. A job still ends with its runner, whose pipe then closes.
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
        self._changed, self._is_stopping = threading.Condition(), False
        self._running: dict[str, JobProcess | None] = {}

    def run(self, names: Sequence[str], slots: Sequence[dict[str, str]]) -> None:
        """Those of these runs that are not done, each once its trials are. `slots` has an environment for each."""
        left = [name for name in names if not self.experiment.is_done(name)]
        with ThreadPoolExecutor(len(slots)) as pool:
            list(pool.map(lambda slot: self._work(left, slot), slots))

    def stop(self) -> None:
        """Asks each for a checkpoint, and waits for them."""
        with self._changed:
            self._is_stopping = True
            while self._running:
                for process in filter(None, self._running.values()):
                    process.stop(at_once=False)
                self._changed.wait(1)
            self._changed.notify_all()

    def _work(self, left: list[str], slot: dict[str, str]) -> None:
        while name := self._take(left):
            try:
                with exclusive(self.experiment.folder(name), "--out"):
                    self._train(name, slot)
            finally:
                with self._changed:
                    del self._running[name]
                    self._changed.notify_all()
            self.on_end(name)

    def _take(self, left: list[str]) -> str | None:
        with self._changed:
            while not self._is_stopping:
                if name := next(
                    (one for one in left if all(map(self.experiment.is_done, self.experiment.before(one)[-1:]))), None
                ):
                    left.remove(name)
                    self._running[name] = None
                    return name
                if not (left and self._running):
                    break
                self._changed.wait()
        return None

    def _train(self, name: str, slot: dict[str, str]) -> None:
        folder, spec = self.experiment.folder(name), self.experiment.ready(name).spec.model_dump(mode="json")
        (folder / ENDING).unlink(missing_ok=True)
        own = {"plugins": self.plugins, "loggers": self.loggers, "token": 0, "lease_seconds": _FOR_EVER}
        process = self._running[name] = JobProcess("retentia.worker.jobs.trainer_process", slot, folder / "log.txt")
        ending, packer = None, EventPacker()
        try:
            process.send(Job(options=spec, folder=folder, places=self.places, **own).model_dump_json())
            with process.output, (folder / EVENTS).open("w", encoding="utf-8") as history:
                for line in (line for line in process.output if line.endswith(b"\n")):
                    if line.startswith(b'{"outcome"'):
                        ending = Ending.model_validate_json(line)
                        break
                    if isinstance(event := EVENT.validate_json(line), Recorded):
                        print(json.dumps(packer.pack(event.model_dump(mode="json"))), file=history)
                    self.on_event(name, event)
        finally:
            self._running[name] = None
            process.close()
        if ending and ending.outcome in ("completed", "failed", "curating"):
            error = _CURATING if ending.outcome == "curating" else ending.error
            ended = Ended(error=error, is_final=not error or ending.has_diverged)
        elif ending or self._is_stopping:
            return
        else:
            ended = Ended(
                error=f"Its process ended, perhaps for want of memory. See {folder / 'log.txt'}.", is_final=False
            )
        write_whole(folder / ENDING, ended.model_dump_json().encode())
