"""The server itself."""

from importlib.metadata import version

from fastapi import APIRouter, Response

from retentia.backend.schemas import Health
from retentia.backend.services import Injected
from retentia.shared.store import workers

router = APIRouter(tags=["system"])

VERSION = version("retentia")


@router.get("/health")
def get_health(services: Injected) -> Health:
    with services.database.reading() as session:
        queued = sum(workers.queued_by_need(session).values())
        return Health(version=VERSION, workers=workers.alive(session), queued=queued)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(services: Injected) -> Response:
    """For Prometheus."""
    return Response(services.metrics.text(), media_type="text/plain; version=0.0.4")
