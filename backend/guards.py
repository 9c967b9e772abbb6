"""Who may talk to the server, and what a browser may do with its pages."""

import hashlib
import hmac
import ipaddress
import re

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retentia.backend.errors import error_response
from retentia.shared.data import limits
from retentia.shared.settings import Settings

API = "/api/v1"
COOKIE = "retentia_session"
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


def session_key(token: str) -> str:
    """What the cookie holds in place of the token itself."""
    return hmac.new(token.encode(), COOKIE.encode(), hashlib.sha256).hexdigest()


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _body_limit(path: str) -> int:
    if re.fullmatch("/models/[^/]+/(predict|embed|neighbours|labels|erase)", path):
        return MAX_SAMPLES_BYTES
    return limits.MAX_UPLOAD_BYTES if path == "/datasets" else MAX_BODY_BYTES


class Guards:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._hosts = app, settings.allowed_hosts
        self._token = settings.token.get_secret_value() if settings.token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0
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
            await send(message)

        refusal = self._refusal(request)
        if not refusal and int(request.headers.get("content-length", 0)) > limit:
            refusal = error_response(413, too_large)
        await (refusal or self._app)(scope, receive_limited, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        authority = request.headers.get("host", "").lower()
        host = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
        # Another site can point its own name at this address. A token stops that, and so does knowing our names.
        if not (is_loopback(host) or host in self._hosts or (self._token and not self._hosts)):
            return error_response(400, "This server does not go by that host name. Add it to RETENTIA_ALLOWED_HOSTS.")
        origin = request.headers.get("origin")
        changes = request.method not in ("GET", "HEAD", "OPTIONS")
        if changes and origin is not None and origin.lower().partition("://")[2] != authority:
            return error_response(403, "Pages of other sites may not change anything here.")
        path = request.scope["path"]
        if (
            self._token
            and path.startswith(f"{API}/")
            and path != f"{API}/login"
            and not self._knows(request, self._token)
        ):
            detail = "This server needs its token. Send the header Authorization: Bearer TOKEN, or log in."
            return error_response(401, detail, headers={"WWW-Authenticate": "Bearer"})
        return None

    def _knows(self, request: Request, token: str) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        by_header = scheme.lower() == "bearer" and same_secret(given.strip(), token)
        return by_header or same_secret(request.cookies.get(COOKIE, ""), session_key(token))
