"""The Celery worker. Woken, it claims queued runs from SQL until there are none."""

import logging
import socket
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from celery.signals import worker_shutting_down
from sqlalchemy.exc import SQLAlchemyError

from retentia.shared.broker import WAKE_TASK, create_celery, queue_for, queue_of_worker
from retentia.shared.db import analyses, leases, models, parts, workers
from retentia.shared.db.database import Database
from retentia.shared.db.queues import Queue
from retentia.shared.db.tables import new_id
from retentia.shared.parts.catalog import PartInfo
from retentia.shared.settings import Settings
from retentia.worker.jobs.processes import stand_by
from retentia.worker.jobs.slots import find_devices, plan_slots
from retentia.worker.jobs.supervisor import AnalysisSupervisor, ModelSupervisor, Supervisor
from retentia.worker.launchers.plugins import Plugins

_POLL_SECONDS = 0.3

logger = logging.getLogger(__name__)


class TrainingWorker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._database = settings, Database(settings.database)
        devices = find_devices()
        self._kinds = {device.kind for device in devices if not device.problem}
        self._free_slots: SimpleQueue[dict[str, str]] = SimpleQueue()
        for slot in (slots := plan_slots(devices, settings.slots)):
            self._free_slots.put(slot)
        if self._kinds == {"cpu"}:
            stand_by(slots[0])
        self._side_slot = slots[-1]
        self._identity = workers.Worker(id=new_id(), host=socket.gethostname(), devices=devices, slots=len(slots))
        self._stopping = threading.Event()
        self._plugins = Plugins(settings.plugins)
        self._plugins.refresh()

    def serve(self) -> None:
        """Until SIGTERM or Ctrl-C, on which its runs are checkpointed and queued again."""
        celery = create_celery(self._settings, own_queue := queue_of_worker(self._identity.id))

        @celery.task(name=WAKE_TASK, shared=False)  # type: ignore[untyped-decorator]
        def wake() -> None:
            self._work()

        worker_shutting_down.connect(self._stop)
        presence = threading.Thread(target=self._stay_checked_in, daemon=True)
        presence.start()
        threading.Thread(target=self._watch_plugins, daemon=True).start()
        for attended in [(analyses.QUEUE, AnalysisSupervisor), *((one, ModelSupervisor) for one in models.QUEUES)]:
            threading.Thread(target=self._attend, args=attended, daemon=True).start()
        usable = next(device for device in self._identity.devices if not device.problem)
        logger.info("Worker %s has %d slots on %s.", self._identity.id, self._identity.slots, usable.name)
        for device in (device for device in self._identity.devices if device.problem):
            logger.warning("%s is not used: %s", device.name, device.problem)
        try:
            consumer = celery.Worker(
                hostname=f"{self._identity.id}@{self._identity.host}",
                pool="threads",
                concurrency=self._identity.slots,
                queues=[own_queue, *map(queue_for, self._kinds)],
                quiet=True,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=True,
            )
            consumer.set_process_status = lambda status: None  # Or `ps` would show Celery's title, not our command.
            consumer.start()
        finally:
            self._stop()
            presence.join(10)

    def _stop(self, **_: Any) -> None:
        self._stopping.set()

    def _work(self) -> None:
        slot = self._free_slots.get()
        try:
            while not self._stopping.is_set():
                with self._database.writing() as session:
                    lease = leases.claim(
                        session, self._identity.id, self._kinds, self._settings.lease_seconds, self._plugins.keys
                    )
                if lease is None:
                    return
                logger.info("%s started.", lease)
                self._supervise(Supervisor, leases, lease, slot)
        except SQLAlchemyError as error:
            logger.warning("The database does not answer: %s", str(error).splitlines()[0])
        finally:
            self._free_slots.put(slot)

    def _attend(self, queue: Queue[Any], kind: type[Supervisor]) -> None:
        """Analyses and models' jobs have queues and slots of their own, so that none waits behind a run.

        Nor do they wait behind its Celery message: someone is watching for each, so SQL is asked directly.
        """
        while not self._stopping.wait(_POLL_SECONDS):
            with suppress(SQLAlchemyError):  # Checking in reports that.
                with self._database.reading() as session:
                    if not queue.any_waiting(session, self._plugins.keys):
                        continue
                with self._database.writing() as session:
                    lease = queue.claim(session, self._settings.lease_seconds, self._plugins.keys)
                if lease:
                    self._supervise(kind, queue, lease, self._side_slot)

    def _supervise(self, kind: type[Supervisor], store: Any, lease: leases.Lease, slot: dict[str, str]) -> None:
        plugins = self._plugins.providing(lease.plugins)
        kind(lease, self._settings, self._database, self._stopping, plugins, store).run(slot)

    def _watch_plugins(self) -> None:
        while not self._stopping.wait(self._settings.renewal_seconds):
            self._plugins.refresh()

    def _stay_checked_in(self) -> None:
        announced: list[PartInfo] = []
        while True:
            described = self._plugins.parts
            has = {"plugins": [part.key for part in described], "plugin_failures": self._plugins.failures}
            leaving = self._stopping.is_set()
            try:
                with self._database.writing() as session:
                    if leaving:
                        workers.check_out(session, self._identity.id)
                    else:
                        workers.check_in(
                            session, self._identity.model_copy(update=has), self._settings.lease_seconds / 2
                        )
                        parts.announce(session, described, replace=described != announced)
                announced = described
            except SQLAlchemyError as error:
                logger.warning("Cannot check in: %s", str(error).splitlines()[0])
            if leaving:
                return
            self._stopping.wait(self._settings.renewal_seconds)
