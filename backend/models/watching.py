"""Watching a model: what it has been asked, the true labels that follow, and the thread that writes the counts down."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import select

from retentia.backend.http.schemas import Id
from retentia.backend.http.services import Injected, Services
from retentia.backend.models.schemas import TrueLabels
from retentia.backend.models.service import folder_of
from retentia.shared.db import webhooks
from retentia.shared.db.tables import ModelRow
from retentia.shared.errors import RetentiaError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.stored import open_model
from retentia.shared.models.watch.counting import FLUSH_SECONDS, tidy
from retentia.shared.models.watch.feedback import Feedback, take_feedback
from retentia.shared.models.watch.report import By, Watch, alarms, watch
from retentia.shared.models.watch.tallies import today
from retentia.shared.remote.upkeep import Tasks, repeating

router = APIRouter(prefix="/models/{model_id}", tags=["models"])
_TIDY_SECONDS = 600


@router.get("/watch")
def watch_model(
    model_id: Id,
    services: Injected,
    by: By = "day",
    days: Annotated[int, Query(ge=1, le=400, description="Hours are kept for 14")] = 30,
    version: Annotated[int | None, Query(description="By default all")] = None,
) -> Watch:
    """Requests, errors, latency, doubts and live accuracy for each version, with any drift alarms. Days are in UTC."""
    folder = folder_of(model_id, services)
    services.ledger.flush()
    return folder.read(lambda header: watch(folder, header, by, days, version))


@router.post("/feedback")
def send_true_labels(model_id: Id, request: TrueLabels, services: Injected) -> Feedback:
    """They give live accuracy, and teach the model nothing, so a key may send them."""
    return take_feedback(folder_of(model_id, services), request.labels)


@contextmanager
def counting(services: Services) -> Iterator[None]:
    """Writes down what this process serves, tells of drift, and lets go of what is too old even in an idle model."""
    tasks: Tasks = {
        "write down the counts": (min(FLUSH_SECONDS, services.settings.renewal_seconds), partial(_flush, services)),
        "tidy the models": (_TIDY_SECONDS, partial(_tidy_all, services)),
    }
    try:
        with repeating(tasks):
            yield
    finally:
        services.ledger.flush()


def _flush(services: Services) -> None:
    services.ledger.flush()
    for folder in services.ledger.take_written():
        _tell_of_drift(folder, today(), services)


def _tidy_all(services: Services) -> None:
    """True labels come late, and other programs may serve a model too, so the last days are looked at again."""
    with services.database.reading() as session:
        ids = session.scalars(select(ModelRow.id)).all()
    for model_id in ids:
        with suppress(RetentiaError, OSError):
            tidy(folder := open_model(services.storage, model_id))
            _tell_of_drift(folder, today() - timedelta(1), services)


def _tell_of_drift(folder: ModelFolder, first: date, services: Services) -> None:
    """Once for each day and version. The reasons name classes and columns, which may be users' data, and stay here."""
    with suppress(RetentiaError):
        header = folder.header()
        for one in alarms(folder, header, first, header.live) if header.live else ():
            sentence = f"the requests of {one.day} to version {one.version} show drift. The model's page says how."
            with services.database.writing() as session:
                key, data = f"{one.day} {one.version}", {"version": one.version, "day": str(one.day)}
                webhooks.tell_about_model(session, "drift", folder.path.name, key, sentence, **data)
