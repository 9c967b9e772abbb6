"""What the models have been asked today, for Prometheus. Its counters so begin anew at midnight, in UTC."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from sqlalchemy import select

from retentia.backend.http.services import Services
from retentia.shared.db.tables import ModelRow
from retentia.shared.errors import RetentiaError
from retentia.shared.models.stored import open_model
from retentia.shared.models.watch.columns import shifts
from retentia.shared.models.watch.drift import usual_for
from retentia.shared.models.watch.report import alarms, tallies_since
from retentia.shared.models.watch.tallies import LATENCY_BOUNDS, today

_COUNTS = {
    "requests": "Requests to predict",
    "refused": "Those of them that got no answer at all",
    "answers": "Samples that were answered",
    "unreadable": "Samples that got an error",
    "unfamiliar": "Answers that were unfamiliar",
    "doubtful": "Answers that were doubtful",
}
_LABELS = ["model", "version"]


def model_metrics(services: Services) -> Iterator[Metric]:
    counts = {
        name: CounterMetricFamily(f"retentia_model_{name}", about, labels=_LABELS) for name, about in _COUNTS.items()
    }
    classes = CounterMetricFamily("retentia_model_class_answers", "Answers by class", labels=[*_LABELS, "class"])
    seconds = HistogramMetricFamily("retentia_model_request_seconds", "Until the answers were ready", labels=_LABELS)
    accuracy = GaugeMetricFamily("retentia_model_live_accuracy", "Of the answers with a true label", labels=_LABELS)
    drift = GaugeMetricFamily("retentia_model_drift", "1 if the drift alarm is raised", labels=_LABELS)
    columns = GaugeMetricFamily(
        "retentia_model_column_shift", "Population stability index", labels=[*_LABELS, "column"]
    )
    with services.database.reading() as session:
        ids = session.scalars(select(ModelRow.id)).all()
    services.ledger.flush()
    for model_id in ids:
        with suppress(RetentiaError, OSError):  # One folder never breaks the metrics.
            header = (folder := open_model(services.storage, model_id)).header()
            for (_, number), tally in tallies_since(folder, "days", today()).items():
                labels, version = [model_id, str(number)], folder.version(header, number)
                for name, family in counts.items():
                    family.add_metric(labels, getattr(tally, name))
                for label, count in tally.classes.items():
                    classes.add_metric([*labels, version.description.classes[label]], count)
                within = accumulate(tally.latencies[bucket] for bucket in range(len(LATENCY_BOUNDS) + 1))
                bounds = [*(f"{bound:g}" for bound in LATENCY_BOUNDS), "+Inf"]
                seconds.add_metric(labels, list(zip(bounds, within, strict=True)), tally.seconds)
                if tally.judged:
                    accuracy.add_metric(labels, tally.right / tally.judged)
                drift.add_metric(labels, bool(alarms(folder, header, today(), number)))
                for one in shifts(tally, usual_for(folder, version, header.policy).tally, version.description):
                    columns.add_metric([*labels, one.name], one.index)
    yield from (*counts.values(), classes, seconds, accuracy, drift, columns)
