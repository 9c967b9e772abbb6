"""Who may talk to the server, and what a browser may do with its pages."""

import ipaddress
import re
import time

from anyio import from_thread
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import Histogram
from sqlalchemy.exc import OperationalError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retentia.backend.http.callers import identify, why_not_admitted
from retentia.backend.http.errors import DATABASE_DOWN, error_response
from retentia.backend.http.services import Services
from retentia.shared.data import limits
from retentia.shared.data.isolation import has_left

API = "/api/v1"
MAX_BODY_BYTES, MAX_SAMPLES_BYTES = 1 << 20, 32 << 20
_HEADERS = {
    # Plotly and Swagger UI write style attributes; scripts get no such leeway.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _body_limit(path: str) -> int:
    if re.fullmatch("/models/[^/]+/(predict|embed|neighbours|labels|erase)", path):
        return MAX_SAMPLES_BYTES
    return limits.MAX_UPLOAD_BYTES if path in ("/datasets", "/experiments/import") else MAX_BODY_BYTES


class Guards:
    def __init__(self, app: ASGIApp, services: Services, request_seconds: Histogram) -> None:
        self._app, self._services, self._request_seconds = app, services, request_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received, started = Request(scope, receive), 0, time.perf_counter()
        limit = _body_limit(scope["path"].removeprefix(API))
        too_large = f"That is larger than the limit of {limit:,} bytes."

        async def receive_limited() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                note_time(message["status"])
            await send(message)

        def note_time(status: int) -> None:
            """By the route and not the path, of which there is no end."""
            labels = (request.method, route.name) if (route := scope.get("route")) and status != 405 else ("", "")
            self._request_seconds.labels(*labels, status).observe(time.perf_counter() - started)

        try:
            refusal = await run_in_threadpool(self._refusal, request)
        except OperationalError:
            refusal = error_response(503, DATABASE_DOWN)
        if not refusal and int(request.headers.get("content-length", 0)) > limit:
            refusal = error_response(413, too_large)
        has_left.set(lambda: from_thread.run(request.is_disconnected))
        try:
            await (refusal or self._app)(scope, receive_limited, send_guarded)
        except Exception:
            note_time(500)
            raise

    def _refusal(self, request: Request) -> Response | None:
        authority, hosts = request.headers.get("host", "").lower(), self._services.settings.allowed_hosts
        host = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
        is_ours, is_api = is_loopback(host) or host in hosts, (path := request.scope["path"]).startswith(f"{API}/")
        caller = request.state.caller = identify(request, self._services) if is_api or not is_ours else None
        # Another site can point its own name at this address. A login stops that, and so does knowing our names.
        if not is_ours and (hosts or (caller and not caller.needs_token)):
            return error_response(400, "This server does not go by that host name. Add it to RETENTIA_ALLOWED_HOSTS.")
        origin = request.headers.get("origin")
        changes = request.method not in ("GET", "HEAD", "OPTIONS")
        if changes and origin is not None and origin.lower().partition("://")[2] != authority:
            return error_response(403, "Pages of other sites may not change anything here.")
        if is_api and path != f"{API}/login" and (detail := why_not_admitted(request, caller, self._services)):
            return error_response(401, detail, headers={"WWW-Authenticate": "Bearer"})
        return None
