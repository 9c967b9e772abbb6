"""Celery, used only to wake workers. SQL says what there is to do, so a lost or repeated message does no harm."""

from celery import Celery
from filelock import FileLock

from retentia.shared.settings import Settings

WAKE_TASK = "retentia.wake"
EMBEDDED = "sqla+sqlite:///"


def queue_for(device: str) -> str:
    """Every worker has a CPU, and so can take `auto`."""
    return f"retentia.{'cpu' if device == 'auto' else device}"


def queue_of_worker(worker_id: str) -> str:
    """For runs that need a plug-in, whose wake-up must not be used up by a worker that lacks it."""
    return f"retentia.worker.{worker_id}"


def publish_url(settings: Settings, url: str) -> None:
    """Lets further workers on this machine find the broker that `retentia serve` chose."""
    (settings.home / "broker.url").write_text(url, encoding="utf-8")


def broker_url(settings: Settings) -> str:
    published = settings.home / "broker.url"
    if settings.broker_url is None and published.exists():
        return published.read_text(encoding="utf-8")
    return settings.broker_url or embedded_url(settings)


def embedded_url(settings: Settings) -> str:
    return f"{EMBEDDED}{settings.home / 'broker.db'}"


def create_celery(settings: Settings, own_queue: str | None = None) -> Celery:
    url = broker_url(settings)
    app = Celery("retentia", broker=url, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,  # The reconciler is the retry.
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={"socket_connect_timeout": 5} if url.startswith(("redis:", "rediss:")) else {},
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=url.startswith("redis"),
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    if url.startswith(EMBEDDED):
        _declare_embedded_queues(app, url, [*map(queue_for, ("cpu", "cuda", "mps")), *filter(None, [own_queue])])
    return app


def _declare_embedded_queues(app: Celery, url: str, queues: list[str]) -> None:
    """This transport makes its tables and queues on first use, and fails if two processes do so at once."""
    with FileLock(f"{url.removeprefix(EMBEDDED)}.lock"), app.connection_for_write() as connection:
        for queue in queues:
            connection.default_channel.queue_declare(queue, auto_delete=False)
