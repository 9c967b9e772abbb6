"""From a request's token or cookie to its caller. Only hashes of either are stored."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from retentia.backend.http.services import Services
from retentia.shared.db import accounts
from retentia.shared.db.database import Now
from retentia.shared.db.tables import CredentialRow, UserRow, new_id
from retentia.shared.settings import Settings

COOKIE = "retentia_session"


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

    @property
    def admitted_by(self) -> str | None:
        """The credential that may lapse while a stream is open. None for the server's own token, which cannot."""
        return self.credential if self.has_logged_in else accounts.NO_LOGIN

    def may_change(self, owner: str) -> bool:
        return self.role == "administrator" or (self.role == "member" and owner == self.name)


ANYONE = Caller(has_logged_in=False)
"""Whoever reaches a server that has neither a token nor users."""


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def identify(request: Request, services: Services) -> Caller | None:
    token = services.settings.token
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    secret = given.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE, "")
    if token and scheme.lower() == "bearer" and same_secret(secret, token.get_secret_value()):
        return Caller()
    with services.database.reading() as session:
        digests = [_digest(secret, user, services.settings) for user in (True, False)]
        query = select(CredentialRow, UserRow.role).outerjoin(UserRow).where(CredentialRow.digest.in_(digests))
        if secret and (found := session.execute(query.where(accounts.IS_CURRENT)).first()):
            credential, role = found
            return Caller(credential.user or "", role or "administrator", credential.id, credential.model_id)
        return None if token or accounts.any_users(session) else ANYONE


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
