"""A server's worker. A Celery message wakes it, and it then claims from SQL whatever its free slots can take."""

import logging
import socket
import threading
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from celery.signals import worker_shutting_down
from sqlalchemy.exc import SQLAlchemyError

from retentia.shared.broker import WAKE_TASK, Broker
from retentia.shared.db import parts, workers
from retentia.shared.db.database import Database
from retentia.shared.db.tables import new_id
from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import PartInfo
from retentia.shared.remote.storage import RemoteStorage, open_storage
from retentia.shared.remote.upkeep import upkeep
from retentia.shared.settings import Settings
from retentia.worker.jobs.processes import preload
from retentia.worker.jobs.scheduler import Scheduler
from retentia.worker.jobs.slots import find_devices, main_slots, side_slots, spare_slots
from retentia.worker.launchers.claims import claim_for
from retentia.worker.launchers.plugins import Plugins

logger = logging.getLogger(__name__)


class CeleryWorker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._database = settings, Database(settings.database)
        self._storage = open_storage(settings, self._database)
        with suppress(SQLAlchemyError):  # It may start before the database does.
            with self._database.reading() as session:
                self._storage.check(session)
            if isinstance(self._storage, RemoteStorage):  # Or it would take jobs that it cannot do.
                self._storage.store.check()
        slots = main_slots(devices := find_devices(), settings.slots)
        if set(slots[0].devices) == {"cpu"}:
            preload(slots[0].environment)
        self._identity = workers.Worker(
            id=new_id(), host=socket.gethostname(), version=version("retentia"), devices=devices, slots=len(slots)
        )
        self._stopping = threading.Event()
        self._plugins = Plugins(settings.plugins)
        self._plugins.refresh()
        claim = partial(claim_for, self._storage, self._identity.id, self._plugins)
        self._slots = [*slots, *side_slots(slots[0]), *spare_slots(slots)]
        self._scheduler = Scheduler(claim, settings.renewal_seconds)

    def serve(self) -> None:
        """Until SIGTERM or Ctrl-C, on which its jobs are checkpointed and queued again."""
        broker, identity = Broker(self._settings), self._identity
        queue = broker.open_queue(identity.id)

        @broker.celery.task(name=WAKE_TASK, shared=False)  # type: ignore[untyped-decorator]
        def wake() -> None:
            self._scheduler.wake()

        worker_shutting_down.connect(self._stop)
        usable = next(device for device in identity.devices if not device.problem)
        logger.info("Worker %s has %d slots on %s.", identity.id, identity.slots, usable.name)
        for device in (device for device in identity.devices if device.problem):
            logger.warning("%s is not used: %s", device.name, device.problem)
        threads = [threading.Thread(target=work) for work in (self._stay_checked_in, self._schedule)]
        for thread in (*threads, threading.Thread(target=self._watch_plugins, daemon=True)):
            thread.start()
        try:
            consumer = broker.celery.Worker(
                hostname=f"{identity.id}@{identity.host}",
                pool="solo",
                queues=[queue],
                quiet=True,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=True,
            )
            consumer.set_process_status = lambda status: None  # Or `ps` would show Celery's title, not our command.
            with upkeep(self._storage, is_api=False):
                consumer.start()
        finally:
            self._stop()
            for thread in threads:
                thread.join()

    def _stop(self, **_: Any) -> None:
        self._stopping.set()
        self._scheduler.stop()

    def _schedule(self) -> None:
        while not self._stopping.is_set():
            try:
                self._scheduler.run(self._slots)
            except Exception as error:  # A job's lease runs out, and the others go on.
                logger.error("A job could not be seen through: %s", error, exc_info=not isinstance(error, InputError))
                self._stopping.wait(self._settings.renewal_seconds)
        self._scheduler.close()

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
