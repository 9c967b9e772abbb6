"""Users, their sessions and tokens, and the record of what they did."""

import re
import threading
from contextlib import suppress
from functools import cache
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, func, select, text, update
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.tables import OWNED, ActionRow, CredentialRow, UserRow, new_id
from retentia.shared.errors import Conflict, InputError, NotFound

Role = Literal["viewer", "member", "administrator"]
SHORTEST_PASSWORD = 10

_hasher, _hashing = PasswordHasher(), threading.Semaphore(2)  # Each hash takes 64 MB.

IS_CURRENT = CredentialRow.expires_at.is_(None) | (CredentialRow.expires_at > Now())
NO_LOGIN = "no login"
"""In place of a credential's id, on a server that has no users. It lapses with the first."""


def any_users(session: Session) -> bool:
    return session.scalar(select(UserRow.name).limit(1)) is not None


def hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= 1000:
        raise InputError("password", f"use {SHORTEST_PASSWORD} to 1,000 characters.")
    with _hashing:
        return _hasher.hash(password)


def is_password(password: str, user: UserRow | None) -> bool:
    """It takes as long where there is no such user."""
    stored = user.password if user else _decoy()
    with _hashing, suppress(VerificationError):
        return _hasher.verify(stored, password) and user is not None
    return False


def find(session: Session, name: str) -> UserRow | None:
    return session.get(UserRow, name.strip().lower())


def get(session: Session, name: str) -> UserRow:
    if (user := find(session, name)) is None:
        raise NotFound(f"There is no user {name}.")
    return user


def add(session: Session, name: str, role: Role, password: str, has_token: bool) -> UserRow:
    """`password` is hashed already. A server that `has_token` has an administrator whatever its users."""
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", name := name.strip().lower()):
        raise InputError("name", "use up to 64 letters, digits and . @ + - _, beginning with a letter or a digit.")
    lock(session)
    if find(session, name):
        raise Conflict(f"There is a user {name} already.")
    session.add(user := UserRow(name=name, role=role, password=password, created_at=session.scalar(select(Now()))))
    _keep_an_administrator(session, has_token)
    return user


def change(session: Session, name: str, role: Role | None, password: str | None, has_token: bool) -> UserRow:
    """A new password ends the user's sessions. Their tokens stay."""
    lock(session)
    user = get(session, name)
    user.role, user.password = role or user.role, password or user.password
    if password:
        session.execute(delete(CredentialRow).filter_by(user=user.name, is_session=True))
    _keep_an_administrator(session, has_token)
    return user


def remove(session: Session, name: str, has_token: bool) -> None:
    """What they made stays, with no owner."""
    lock(session)
    session.delete(user := get(session, name))
    for table in OWNED:
        session.execute(update(table).filter_by(owner=user.name).values(owner=""))
    _keep_an_administrator(session, has_token)


def record(session: Session, user: str, action: str, subject: str) -> None:
    session.add(ActionRow(id=new_id(), at=session.scalar(select(Now())), user=user, action=action, subject=subject))


def named(kind: str, id: str, name: str) -> str:
    """A subject as the record has it."""
    return f"{kind} {id} ({name})"


@cache
def _decoy() -> str:
    return hashed("the password of nobody")


def lock(session: Session) -> None:
    """Makes changes to users take turns, or two could each be the first, or remove each other. SQLite's all do."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(text("LOCK TABLE users IN SHARE ROW EXCLUSIVE MODE"))


def _keep_an_administrator(session: Session, has_token: bool) -> None:
    """So a server that has had users never falls open, and is never locked for good."""
    if not (has_token or session.scalar(select(func.count()).where(UserRow.role == "administrator"))):
        raise Conflict("That would leave the server with no administrator. Make one first.")


def lapsed(session: Session, credentials: set[str]) -> set[str]:
    """Those that have expired or been revoked."""
    current = set(session.scalars(select(CredentialRow.id).where(CredentialRow.id.in_(credentials), IS_CURRENT)))
    return credentials - current - (set() if any_users(session) else {NO_LOGIN})
