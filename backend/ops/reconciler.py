"""Keeping the workers in step with SQL, whatever has crashed or been lost in between."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from retentia.backend.ops import tuner
from retentia.shared.broker import Broker
from retentia.shared.db import jobs, workers
from retentia.shared.db.database import Database
from retentia.shared.settings import Settings

logger = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, settings: Settings, database: Database, nudged: threading.Event) -> None:
        self._settings, self._database, self._broker = settings, database, Broker(settings)
        self._nudged = nudged
        self._stopping = False

    def reconcile(self) -> None:
        self._database.end_stalled_writers(self._settings.lease_seconds)
        while job_id := self._reclaim():
            logger.warning("The lease of job %s ran out.", job_id)
        tuner.advance(self._database)
        with self._database.reading() as session:
            ready, alive = jobs.ready(session), workers.alive(session)
        able = [one.id for one in alive if any(one.can_run(needs.device, needs.plugins) for needs in ready)]
        if able:
            self._broker.wake(able)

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
            return jobs.reclaim_one_expired(session)

    def _loop(self) -> None:
        failing = False
        while not self._stopping:
            self._nudged.clear()
            try:
                self.reconcile()
                failing = False
            except Exception as error:  # Whichever of the database and the broker is down, the remedy is to try again.
                if not failing:
                    logger.warning("Cannot hand out jobs, and will keep trying: %s", error)
                failing = True
            self._nudged.wait(self._settings.renewal_seconds)
