"""Waking workers, by task name, so that the API never imports them."""

import sqlite3
from contextlib import closing

from retentia.shared.broker import EMBEDDED, WAKE_TASK, broker_url, create_celery, queue_for, queue_of_worker
from retentia.shared.settings import Settings


class Dispatcher:
    def __init__(self, settings: Settings) -> None:
        self._url, self._celery = broker_url(settings), create_celery(settings)

    def wake(self, device: str, count: int) -> None:
        """Any workers that have this device."""
        self._send(queue_for(device), count)

    def wake_worker(self, worker_id: str, count: int) -> None:
        self._send(queue_of_worker(worker_id), count)

    def _send(self, queue: str, count: int) -> None:
        # A fresh connection, since wake-ups are rare and the broker may have been restarted since the last.
        with self._celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            for _ in range(count):
                self._celery.send_task(WAKE_TASK, queue=queue, connection=connection)
        if self._url.startswith(EMBEDDED):  # This transport keeps delivered messages for ever.
            with closing(sqlite3.connect(self._url.removeprefix(EMBEDDED))) as broker, broker:
                broker.execute("DELETE FROM kombu_message WHERE NOT visible")
