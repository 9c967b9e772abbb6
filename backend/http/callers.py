"""From a request's token or cookie to its caller. Only hashes of either are stored."""

import hashlib
import hmac
import math
import secrets
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Request, Response
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from retentia.backend.http import peers
from retentia.backend.http.services import Services
from retentia.shared.db import accounts
from retentia.shared.db.database import Now
from retentia.shared.db.tables import CredentialRow, UserRow, new_id
from retentia.shared.settings import Settings

COOKIE = "retentia_session"
NO_ACCOUNTS = (
    "This server has no accounts, so it lets in only the user who started it. If that is you, use the token "
    "that `retentia link` prints. To let others in, make them accounts with `retentia user add`."
)
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
_IN_PROCESS = "testclient"  # Starlette's name for a call that comes through no socket.


@dataclass(frozen=True)
class Caller:
    name: str = ""
    """Empty for the server's own token, and where there is no login."""
    role: str = "administrator"
    credential: str | None = None
    """The id of its session or token."""
    model: str | None = None
    """For a key: the one model that it may call."""
    has_logged_in: bool = True
    needs_token: bool = True
    """False where the connection itself shows who is calling."""
    expires_at: float | None = None
    """For a token that expires: when. Nothing that it makes may outlast it."""

    @property
    def admitted_by(self) -> str | None:
        """The credential that may lapse while a stream is open. None for the server's own token, which cannot."""
        return self.credential if self.has_logged_in else accounts.NO_LOGIN

    def may_change(self, owner: str) -> bool:
        return self.role == "administrator" or (self.role == "member" and owner == self.name)


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def identify(request: Request, services: Services) -> Caller | None:
    """The caller, or None for a stranger. With no token and no user, only who started the server is let in."""
    token = services.settings.token
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    secret = given.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE, "")
    if token and scheme.lower() == "bearer" and same_secret(secret, token.get_secret_value()):
        return Caller()
    with services.database.reading() as session:
        digests = [_digest(secret, user, services.settings) for user in (True, False)]
        query = select(CredentialRow, UserRow.role).outerjoin(UserRow).where(CredentialRow.digest.in_(digests))
        if secret and (found := session.execute(query.where(accounts.IS_CURRENT)).first()):
            row, role = found
            expiry = None if row.is_session else row.expires_at
            return Caller(row.user or "", role or "administrator", row.id, row.model_id, expires_at=expiry)
        if token or accounts.any_users(session):
            return None
    if _is_own_connection(request, services):
        return Caller(has_logged_in=False, needs_token=False)
    return Caller(has_logged_in=False) if same_secret(secret, services.local_token) else None


def needs_login(services: Services) -> bool:
    with services.database.reading() as session:
        return bool(services.settings.token) or accounts.any_users(session)


def why_not_admitted(request: Request, caller: Caller | None, services: Services) -> str | None:
    """Why a request to the API is refused, if it is."""
    if caller:  # A browser's tabs share one cookie, so the page names the user whom it shows, and acts as no other.
        is_other = unquote(request.headers.get("retentia-user", caller.name)) != caller.name
        return "Another user has logged in since this page was opened, so nothing was done." if is_other else None
    if not needs_login(services):
        return NO_ACCOUNTS
    if request.headers.get("authorization", "").lower().startswith("bearer "):
        return "This token or key is not valid: it has been revoked, has expired, or is mistyped. Make a new one."
    if COOKIE in request.cookies:
        return "Your session has ended. Log in again."
    return "This server needs a token. Send the header Authorization: Bearer TOKEN, or log in."


def check_still_admitted(session: Session, caller: Caller) -> None:
    """A request's body can arrive long after its headers, by when what admitted it may have lapsed."""
    if caller.admitted_by and accounts.lapsed(session, {caller.admitted_by}):
        raise HTTPException(401, "This server now needs you to log in.", {"WWW-Authenticate": "Bearer"})


def set_cookie(secret: str, request: Request, response: Response, services: Services) -> None:
    # A proxy need not be trusted for this: at worst the cookie is sent less often.
    signs = request.url.scheme, request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", "")
    secure, seconds = any(sign.startswith("https") for sign in signs), services.settings.session_hours * 3600
    response.set_cookie(COOKIE, secret, math.ceil(seconds), httponly=True, samesite="strict", secure=secure)


def _is_own_connection(request: Request, services: Services) -> bool:
    # A proxy's connection says nothing of its clients. And uvicorn believes the address and port in its header.
    if any(name in request.headers for name in _PROXY_HEADERS) or not request.client:
        return False
    if request.client.host == _IN_PROCESS:
        return True
    return services.can_tell_users_apart and peers.is_own(request.client, request.scope["server"])


def issue(
    session: Session, settings: Settings, user: str, seconds: float | None, **columns: Any
) -> tuple[CredentialRow, str]:
    """Stores a new session or token that lasts `seconds`, or for ever. Returns its row and its secret."""
    secret, now = f"ret_{secrets.token_urlsafe(32)}", session.execute(select(Now())).scalar_one()
    session.execute(delete(CredentialRow).where(CredentialRow.is_session, CredentialRow.expires_at < now))
    own = {
        "user": user or None,
        "digest": _digest(secret, bool(user), settings),
        "expires_at": seconds and now + seconds,
    }
    session.add(row := CredentialRow(id=new_id(), created_at=now, **own, **columns))
    return row, secret


def _digest(secret: str, of_user: bool, settings: Settings) -> str:
    """A secret is random, so a quick hash will do. What the server's token has issued ends when that is changed."""
    key = "user" if of_user else f"server {settings.token and settings.token.get_secret_value()}"
    return hmac.new(key.encode(), secret.encode(), hashlib.sha256).hexdigest()


async def _caller(request: Request) -> Caller:
    return request.state.caller


Calling = Annotated[Caller, Depends(_caller)]
