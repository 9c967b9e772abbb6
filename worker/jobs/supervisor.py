"""Seeing one claimed job through: its process, its lease, and its events."""

import logging
import shutil
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from retentia.shared.db import analyses, leases
from retentia.shared.db.database import Database
from retentia.shared.db.leases import Lease, LeaseLost
from retentia.shared.db.queues import UNFINISHED
from retentia.shared.db.tables import ModelJobRow, ModelRow, RunRow
from retentia.shared.models.jobs import order_file
from retentia.shared.results.events import EVENT, Event
from retentia.shared.settings import Settings
from retentia.shared.storage.runs import ANALYSES
from retentia.worker.jobs.processes import JobProcess
from retentia.worker.jobs.protocol import Ending, Job

_GATHER_SECONDS = 0.1  # Events that come this close together share a transaction.

logger = logging.getLogger(__name__)


class Supervisor:
    """Of a run."""

    _program = "retentia.worker.jobs.trainer_process"
    _table: type[RunRow | ModelRow] = RunRow
    _folder_of: Callable[[Settings, str], Path] = staticmethod(Settings.run_folder)

    def __init__(
        self,
        lease: Lease,
        settings: Settings,
        database: Database,
        stopping: threading.Event,
        plugins: Sequence[str] = (),
        store: Any = leases,
    ) -> None:
        """`store` is what gave the lease."""
        self._lease, self._settings, self._database, self._stopping = lease, settings, database, stopping
        self._plugins, self._store = list(plugins), store
        self._folder = self._folder_of(settings, lease.run_id)
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        self._unsaved: list[Event] = []
        self._ending: Ending | None = None
        self._closed = self._asked_to_stop = False

    def run(self, environment: dict[str, str]) -> None:
        try:
            try:
                process = self._start(environment)
            except (OSError, EOFError) as error:
                with self._database.writing() as session:
                    self._store.release(session, self._lease, "failed", f"The trainer could not be started: {error}.")
                return
            try:
                self._follow(process)
            finally:
                process.close()
        except LeaseLost:
            logger.info("%s is no longer this worker's.", self._lease)
            self._tidy_if_deleted()

    def _start(self, environment: dict[str, str]) -> JobProcess:
        self._folder.mkdir(parents=True, exist_ok=True)
        process = JobProcess(self._program, environment, self._folder / "log.txt")
        process.send(self._job().model_dump_json())
        threading.Thread(target=self._listen, args=(process,), daemon=True).start()
        return process

    def _job(self) -> Job:
        lease, places = self._lease, self._settings.places
        return Job(
            options=lease.spec,
            folder=self._folder,
            places=places,
            token=lease.token,
            lease_seconds=lease.seconds,
            plugins=self._plugins,
            loggers=list(self._settings.loggers),
        )

    def _listen(self, process: JobProcess) -> None:
        with process.output:
            for line in process.output:
                if line.endswith(b"\n"):  # A killed process may leave half a line.
                    self._lines.put(line)
        self._lines.put(None)

    def _follow(self, process: JobProcess) -> None:
        renewed = time.monotonic()
        while True:
            self._gather()
            ending = (self._ending or self._ending_of(process)) if self._closed else None
            try:
                with self._database.writing() as session:
                    requested = self._store.report(session, self._lease, self._unsaved)
                    if ending:
                        self._store.release(session, self._lease, ending.outcome, ending.error)
            except SQLAlchemyError as error:
                logger.warning("%s cannot be reported on: %s", self._lease, str(error).splitlines()[0])
                if time.monotonic() - renewed > self._lease.seconds:
                    return  # The reconciler will queue it again, and the trainer will tell its events again.
                continue
            if ending:
                logger.info("%s %s. %s", self._lease, ending.outcome, ending.error or "")
                return
            self._unsaved.clear()
            renewed = time.monotonic()
            process.send("")
            if requested or self._stopping.is_set():
                self._asked_to_stop = True
                process.stop(at_once=requested == "cancel")

    def _gather(self) -> None:
        """Waits for the trainer to say something, or for the next renewal."""
        with suppress(Empty):
            line = self._lines.get(timeout=self._settings.renewal_seconds)
            time.sleep(_GATHER_SECONDS)
            while line is not None:
                if line.startswith(b'{"outcome"'):
                    self._ending = Ending.model_validate_json(line)
                    break
                self._unsaved.append(EVENT.validate_json(line))
                line = self._lines.get_nowait()
            self._closed = True

    def _ending_of(self, process: JobProcess) -> Ending:
        """For a trainer that ended without a word."""
        code = process.wait()
        if self._asked_to_stop:
            return Ending(outcome="stopped")
        if code == -signal.SIGKILL:
            cause = "The trainer was killed, most likely for want of memory: lower train.batch_size or data.size."
        else:
            cause = f"The trainer ended with code {code}; see {self._folder / 'log.txt'}."
        return Ending(outcome="crashed", error=cause)

    def _tidy_if_deleted(self) -> None:
        """The trainer may have written more since the API removed its folder."""
        with self._database.reading() as session:
            if session.get(self._table, self._lease.run_id) is None:
                shutil.rmtree(self._folder, ignore_errors=True)


class AnalysisSupervisor(Supervisor):
    _program = "retentia.worker.jobs.analysis_process"

    def _job(self) -> Job:
        assert isinstance(self._lease, analyses.AnalysisLease)
        out = self._folder / ANALYSES / self._lease.job_id
        return super()._job().model_copy(update={"out": out, "stages": self._lease.stages})


class ModelSupervisor(Supervisor):
    _program = "retentia.worker.jobs.model_process"
    _table = ModelRow
    _folder_of = staticmethod(Settings.model_folder)

    def run(self, environment: dict[str, str]) -> None:
        """An order may name samples, so it is gone before the model's next job, which may erase them, has ended."""
        self._drop_old_orders()
        super().run(environment)
        self._drop_old_orders()

    def _drop_old_orders(self) -> None:
        for file in order_file(self._folder, "*").parent.glob("*.json"):
            with self._database.reading() as session:
                if (job := session.get(ModelJobRow, file.stem)) and job.status not in UNFINISHED:
                    file.unlink(missing_ok=True)
