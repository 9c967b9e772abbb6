"""Prometheus's view of the server."""

import shutil
from collections.abc import Iterator
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from retentia.backend.http.services import Services
from retentia.backend.models.metrics import model_metrics
from retentia.shared.db import workers
from retentia.shared.db.database import Now
from retentia.shared.db.tables import JobRow
from retentia.shared.jobs import Kind
from retentia.shared.results.events import Status


class Metrics(Collector):
    def __init__(self, services: Services) -> None:
        self._services, self._registry = services, CollectorRegistry()
        about, labels = "Until the reply began", ["method", "route", "status"]
        self.requests = Histogram("retentia_request_seconds", about, labels, registry=self._registry)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("retentia_jobs", "Stored jobs", labels=["kind", "status"])
        with self._services.database.reading() as session:
            counted = select(JobRow.kind, JobRow.status, func.count()).group_by(JobRow.kind, JobRow.status)
            counts = {(kind, status): count for kind, status, count in session.execute(counted)}
            waited = session.scalar(select(Now() - func.min(JobRow.created_at)).where(JobRow.status == "queued"))
            alive = workers.alive(session)
        disk = shutil.disk_usage(self._services.settings.home)
        for labels in product(get_args(Kind), get_args(Status)):
            jobs.add_metric(labels, counts.get(labels, 0))
        yield jobs
        for name, about, value in [
            ("queue_oldest_seconds", "The age of the oldest queued job", waited or 0),
            ("workers", "Those that are alive", len(alive)),
            ("slots", "Those that train runs and hold the GPUs, on all workers", sum(worker.slots for worker in alive)),
            ("slots_busy", "Those of them that have a job", sum(worker.busy for worker in alive)),
            ("disk_free_bytes", "Where the home folder is", disk.free),
            ("disk_total_bytes", "Where the home folder is", disk.total),
        ]:
            yield GaugeMetricFamily(f"retentia_{name}", about, value)
        yield from model_metrics(self._services)
