"""The server itself."""

from importlib.metadata import version

from fastapi import APIRouter, HTTPException, Request, Response

from retentia.backend.guards import COOKIE, same_secret, session_key
from retentia.backend.schemas import Health, Login
from retentia.backend.services import Injected
from retentia.shared.store import workers

router = APIRouter(tags=["system"])

VERSION = version("retentia")


@router.get("/health")
def get_health(services: Injected) -> Health:
    with services.database.reading() as session:
        queued = sum(workers.queued_by_need(session).values())
        return Health(version=VERSION, workers=workers.alive(session), queued=queued)


@router.post("/login", status_code=204)
def log_in(login: Login, request: Request, response: Response, services: Injected) -> None:
    """Trades the server's token for a cookie, since a browser's event streams cannot send a header."""
    if services.settings.token is None:
        return
    if not same_secret(login.token.strip(), token := services.settings.token.get_secret_value()):
        raise HTTPException(401, "That is not this server's token.", {"WWW-Authenticate": "Bearer"})
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, session_key(token), 30 * 86_400, httponly=True, samesite="strict", secure=secure)
