"""What the routes of accounts take and give."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from retentia.backend.http.schemas import Request
from retentia.shared.db.accounts import Role
from retentia.shared.schemas import Name, Schema, Text

Password = Annotated[str, StringConstraints(max_length=1000)]


class Me(Schema):
    name: str
    """Empty for the server's own token, and where there is no login."""
    role: Role
    has_logged_in: bool
    needs_token: bool
    """Whether a script must send a token. It need not where the connection shows who started the server."""


class User(Schema):
    name: str
    role: Role
    created_at: datetime


class NewUser(Request):
    name: Name
    role: Role = "member"
    password: Password


class UserChanges(Request):
    role: Role | None = None
    password: Password | None = None


class PasswordChange(Request):
    current: Password
    password: Password


class NewToken(Request):
    name: Name
    model_id: Name | None = None
    """Makes it a key, which can only call that model's predict, embed and neighbours."""
    days: float | None = Field(None, gt=0, le=3650)
    """Days until it expires. Empty means never."""


class Token(Schema):
    id: str
    name: str
    user: str | None
    model_id: str | None
    created_at: datetime
    expires_at: datetime | None
    secret: str | None = None
    """Only in the reply that makes it. Send it as `Authorization: Bearer`."""


class Action(Schema):
    at: datetime
    user: str
    action: str
    """The route's operation id, such as delete_run, promote_version or erase_samples."""
    subject: str


class Login(Schema):
    name: Annotated[Text, StringConstraints(max_length=200)] = ""
    password: str = Field("", max_length=1000)
    token: str = Field("", max_length=1000)
    """The server's own token, in place of a name and password."""
