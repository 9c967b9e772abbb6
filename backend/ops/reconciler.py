"""Keeping the workers in step with SQL, whatever has crashed or been lost in between."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from retentia.backend.ops import tuner
from retentia.backend.ops.dispatch import Dispatcher
from retentia.shared.db import leases, workers
from retentia.shared.db.database import Database
from retentia.shared.settings import Settings

logger = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, settings: Settings, database: Database, nudged: threading.Event) -> None:
        self._settings, self._database, self._dispatcher = settings, database, Dispatcher(settings)
        self._nudged = nudged
        self._stopping = False

    def reconcile(self) -> None:
        self._database.end_stalled_writers(self._settings.lease_seconds)
        while run_id := self._reclaim():
            logger.warning("The lease of run %s ran out.", run_id)
        tuner.advance(self._database)
        with self._database.reading() as session:
            queued, alive = workers.queued_by_need(session), workers.alive(session)
        # Only as many wake-ups as there are idle slots, so that a long queue does not pile up in the broker.
        for (device, plugins), count in queued.items():
            idle = {
                one.id: one.slots - one.busy for one in alive if one.busy < one.slots and one.can_train(device, plugins)
            }
            if plugins:
                for worker_id, slots in idle.items():
                    self._dispatcher.wake_worker(worker_id, min(count, slots))
            elif idle:
                self._dispatcher.wake(device, min(count, sum(idle.values())))

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._loop, name="reconciler", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self._nudged.set()
            thread.join(5)

    def _reclaim(self) -> str | None:
        with self._database.writing() as session:
            return leases.reclaim_one_expired(session)

    def _loop(self) -> None:
        failing = False
        while not self._stopping:
            self._nudged.clear()
            try:
                self.reconcile()
                failing = False
            except Exception as error:  # Whichever of the database and the broker is down, the remedy is to try again.
                if not failing:
                    logger.warning("Cannot hand out runs, and will keep trying: %s", error)
                failing = True
            self._nudged.wait(self._settings.renewal_seconds)
