"""Celery, used only to wake workers. SQL says what there is to do, so a lost or repeated message does no harm."""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode, urlsplit

from celery import Celery
from kombu.transport.sqlalchemy import Transport as EmbeddedTransport

from retentia.shared.errors import InputError
from retentia.shared.settings import Settings
from retentia.shared.storage.files import locked

WAKE_TASK = "retentia.wake"
EMBEDDED = "sqla+sqlite:///"

# A saved label would wait for up to a second. As a transport option, this would be passed on to SQLAlchemy.
EmbeddedTransport.polling_interval = 0.1


def publish_url(settings: Settings, url: str) -> None:
    """Lets further workers on this machine find the broker that `retentia serve` chose."""
    (settings.home / "broker.url").write_text(url, encoding="utf-8")


def broker_url(settings: Settings) -> str:
    published = settings.home / "broker.url"
    if settings.broker_url is None and published.exists():
        return published.read_text(encoding="utf-8")
    return settings.broker_url or embedded_url(settings)


def embedded_url(settings: Settings) -> str:
    return EMBEDDED + quote(os.fsencode(settings.home / "broker.db"))


def _verifying(url: str) -> str:
    """Has a rediss: URL check the broker's certificate and name, unless it says otherwise. Kombu's default does not."""
    if (parts := urlsplit(url)).scheme != "rediss":
        return url
    query = dict(parse_qsl(parts.query))
    wanted = query.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if wanted not in ("required", "optional", "none"):  # Kombu would take it for none.
        raise InputError("RETENTIA_BROKER_URL", "its ssl_cert_reqs must be required, optional or none.")
    query = {"ssl_check_hostname": str(wanted != "none")} | query | {"ssl_cert_reqs": wanted}
    return parts._replace(query=urlencode(query)).geturl()


class Broker:
    """Each worker has a queue of its own, so that none can use up a wake-up that only another could act on."""

    def __init__(self, settings: Settings) -> None:
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[name]  # They are some other application's, and Celery would put them before our settings.
        url = ";".join(map(_verifying, broker_url(settings).split(";")))
        self._file = os.fsdecode(unquote_to_bytes(url.removeprefix(EMBEDDED))) if url.startswith(EMBEDDED) else None
        options: dict[str, Any] = {"socket_connect_timeout": 5} if url.startswith(("redis:", "rediss:")) else {}
        if self._file:  # SQLAlchemy's releases differ in how they unquote a path.
            options["creator"] = partial(sqlite3.connect, self._file, check_same_thread=False)
        self._opened: set[str] = set()
        self.celery = Celery("retentia", broker=url, set_as_current=False)
        self.celery.conf.update(
            task_ignore_result=True,
            task_publish_retry=False,  # The reconciler is the retry.
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options=options,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
        )

    def open_queue(self, worker_id: str) -> str:
        """Returns its name."""
        queue = f"retentia.worker.{worker_id}"
        # The embedded transport makes its tables and queues on first use, and fails if two processes do so at once.
        if self._file and queue not in self._opened:
            with locked(Path(f"{self._file}.lock")), self.celery.connection_for_write() as connection:
                connection.default_channel.queue_declare(queue, auto_delete=False)
            self._opened.add(queue)
        return queue

    def wake(self, worker_ids: Iterable[str]) -> None:
        """By task name, so that the API never imports the worker."""
        # A fresh connection, since wake-ups are rare and the broker may have been restarted since the last.
        with self.celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            for worker_id in worker_ids:
                self.celery.send_task(WAKE_TASK, queue=self.open_queue(worker_id), connection=connection)
        if self._file:  # This transport keeps delivered messages for ever.
            with closing(sqlite3.connect(self._file)) as broker, broker:
                broker.execute("DELETE FROM kombu_message WHERE NOT visible")
