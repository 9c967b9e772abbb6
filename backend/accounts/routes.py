"""Logging in and out, tokens, users, and the record."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.orm import Session

from retentia.backend.accounts.record import describe_token
from retentia.backend.accounts.schemas import (
    Action,
    Login,
    Me,
    NewToken,
    NewUser,
    PasswordChange,
    Token,
    User,
    UserChanges,
)
from retentia.backend.http.callers import (
    COOKIE,
    NO_ACCOUNTS,
    Caller,
    Calling,
    check_still_admitted,
    issue,
    needs_login,
    same_secret,
    set_cookie,
)
from retentia.backend.http.schemas import Id, Limit, Offset, Page
from retentia.backend.http.services import Injected, Services
from retentia.shared.db import accounts, models
from retentia.shared.db.tables import ActionRow, CredentialRow, UserRow
from retentia.shared.errors import Conflict, InputError, NotFound

router = APIRouter(tags=["accounts"])

_MOST_TOKENS = 200


@router.post("/login", status_code=204)
def log_in(login: Login, request: Request, response: Response, services: Injected) -> None:
    """Starts a session, by a name and password or the server's token. It is a cookie, since streams send no header."""
    token, given = services.settings.token, login.token.strip()
    if not needs_login(services):
        if same_secret(given, services.local_token):
            set_cookie(given, request, response, services)
        elif request.state.caller is None:
            raise _unauthorised(NO_ACCOUNTS)
    elif login.name:
        with services.database.reading() as session:
            user = accounts.find(session, login.name)
        with request.app.state.throttle.attempt(login.name.strip().lower(), _address(request)):
            if not (accounts.is_password(login.password, user) and user):
                raise _unauthorised("That name and password do not match.")
        _start_session(user.name, request, response, services)
    elif token and same_secret(given, token.get_secret_value()):  # Too long to guess; a limit would only lock out.
        _start_session("", request, response, services)
    else:
        raise _unauthorised("That is not this server's token.")


@router.post("/logout", status_code=204)
def log_out(caller: Calling, response: Response, services: Injected) -> None:
    """Ends the session, and its open streams."""
    with services.database.writing() as session:
        session.execute(delete(CredentialRow).filter_by(id=caller.credential, is_session=True))
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")


@router.get("/me")
def get_me(caller: Calling) -> Me:
    return Me.model_validate(caller, from_attributes=True)


@router.put("/me/password", status_code=204)
def change_password(
    change: PasswordChange, caller: Calling, request: Request, response: Response, services: Injected
) -> None:
    """Sets the caller's password, and ends their other sessions."""
    if not caller.name:
        raise Conflict("Only a user has a password. Log in as one.")
    with services.database.reading() as session:
        user = accounts.get(session, caller.name)
    password = accounts.hashed(change.password)
    with request.app.state.throttle.attempt(caller.name, _address(request)):
        if not accounts.is_password(change.current, user):
            raise HTTPException(403, "That is not your current password.")
    with services.database.writing() as session:
        accounts.change(session, caller.name, None, password, has_token=True)
    _start_session(caller.name, request, response, services)
    request.state.detail = f"user {caller.name}"


@router.get("/tokens")
def list_tokens(caller: Calling, services: Injected) -> list[Token]:
    """The caller's tokens, newest first. An administrator sees everyone's."""
    with services.database.reading() as session:
        rows = session.scalars(
            select(CredentialRow).where(*_tokens_of(caller)).order_by(CredentialRow.created_at.desc())
        )
        return [Token.model_validate(row, from_attributes=True) for row in rows]


@router.post("/tokens", status_code=201)
def create_token(wanted: NewToken, caller: Calling, request: Request, services: Injected) -> Token:
    """Makes a token, which can do what its user can. It expires no later than a token that asks for it.

    The secret is shown this once.
    """
    if not caller.has_logged_in:
        raise Conflict("This server needs no login, and so no token. Make a user first.")
    with services.database.writing() as session:
        own = select(func.count()).where(~CredentialRow.is_session, CredentialRow.user == (caller.name or None))
        if session.execute(own).scalar_one() >= _MOST_TOKENS:
            raise InputError("name", f"you have {_MOST_TOKENS} tokens, which is the limit. Revoke one.")
        model_id = wanted.model_id and models.get(session, wanted.model_id).id
        seconds = wanted.days and wanted.days * 86_400
        row, secret = issue(session, services.settings, caller.name, seconds, name=wanted.name, model_id=model_id)
        row.expires_at = min(filter(None, [row.expires_at, caller.expires_at]), default=None)
    request.state.detail = describe_token(row)
    return Token.model_validate(row, from_attributes=True).model_copy(update={"secret": secret})


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(token_id: Id, caller: Calling, request: Request, services: Injected) -> None:
    """Revokes a token, and ends its open streams."""
    with services.database.writing() as session:
        if not (row := session.scalar(select(CredentialRow).filter_by(id=token_id).where(*_tokens_of(caller)))):
            raise NotFound(f"You have no token {token_id}.")
        session.delete(row)
    request.state.detail = describe_token(row)


@router.get("/users")
def list_users(services: Injected) -> list[User]:
    with services.database.reading() as session:
        rows = session.scalars(select(UserRow).order_by(UserRow.name))
        return [User.model_validate(row, from_attributes=True) for row in rows]


@router.post("/users", status_code=201)
def create_user(wanted: NewUser, caller: Calling, request: Request, services: Injected) -> User:
    """Makes a user. From the first one on, the server needs a login."""
    password = _hashed_for_another(wanted.password, caller)
    with _changing_users(caller, services) as session:
        row = accounts.add(session, wanted.name, wanted.role, password, bool(services.settings.token))
    request.state.detail = f"user {row.name}, {row.role}"
    return User.model_validate(row, from_attributes=True)


@router.patch("/users/{name}")
def change_user(name: Id, changes: UserChanges, caller: Calling, request: Request, services: Injected) -> User:
    password = None if changes.password is None else _hashed_for_another(changes.password, caller)
    with _changing_users(caller, services) as session:
        row = accounts.change(session, name, changes.role, password, bool(services.settings.token))
    request.state.detail = f"user {row.name}, {row.role}" + ", with a new password" * bool(password)
    return User.model_validate(row, from_attributes=True)


@router.delete("/users/{name}", status_code=204)
def delete_user(name: Id, caller: Calling, request: Request, services: Injected) -> None:
    """Removes a user, with their sessions and tokens. What they made stays, with no owner."""
    with _changing_users(caller, services) as session:
        accounts.remove(session, name, bool(services.settings.token))
    request.state.detail = f"user {name}"


@router.get("/record")
def list_actions(services: Injected, limit: Limit = 50, offset: Offset = 0) -> Page[Action]:
    """Who changed what, newest first."""
    with services.database.reading() as session:
        rows = session.scalars(
            select(ActionRow).order_by(ActionRow.at.desc(), ActionRow.id).limit(limit).offset(offset)
        )
        items = [Action.model_validate(row, from_attributes=True) for row in rows]
        total = session.execute(select(func.count(ActionRow.id))).scalar_one()
    return Page(items=items, total=total, limit=limit, offset=offset)


def _start_session(user: str, request: Request, response: Response, services: Services) -> None:
    seconds = services.settings.session_hours * 3600
    with services.database.writing() as session:
        secret = issue(session, services.settings, user, seconds, name="", is_session=True)[1]
    set_cookie(secret, request, response, services)


@contextmanager
def _changing_users(caller: Caller, services: Services) -> Iterator[Session]:
    """Such changes take turns, and each sees whether the one before has shut its caller out, as a first user does."""
    with services.database.writing() as session:
        accounts.lock(session)
        check_still_admitted(session, caller)
        yield session


def _hashed_for_another(password: str, caller: Caller) -> str:
    if caller.expires_at:
        raise HTTPException(403, "A token that expires cannot set a password, which would outlast it. Log in.")
    return accounts.hashed(password)


def _unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _tokens_of(caller: Caller) -> list[ColumnElement[bool]]:
    return [~CredentialRow.is_session, *([] if caller.role == "administrator" else [CredentialRow.user == caller.name])]
