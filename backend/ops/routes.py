"""The server itself."""

from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from sqlalchemy import func, select

from retentia.backend.http.services import Injected
from retentia.shared.db import workers
from retentia.shared.db.tables import JobRow
from retentia.shared.db.workers import Worker
from retentia.shared.schemas import Schema

router = APIRouter(tags=["system"])

VERSION = version("retentia")


class Health(Schema):
    status: str = "ok"
    version: str
    workers: list[Worker]
    queued: int
    """Jobs of every kind."""


@router.get("/health")
def get_health(services: Injected) -> Health:
    with services.database.reading() as session:
        queued = session.execute(select(func.count(JobRow.id)).filter_by(status="queued")).scalar_one()
        return Health(version=VERSION, workers=workers.alive(session), queued=queued)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(request.app.state.metrics.text(), media_type="text/plain; version=0.0.4")
