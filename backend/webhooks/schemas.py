"""What the routes of webhooks take and give."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

import httpx
from pydantic import AfterValidator, StringConstraints

from retentia.backend.http.schemas import Request
from retentia.shared.db.webhooks import EventType
from retentia.shared.schemas import Name, Schema, Text


def _reachable(text: str) -> str:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 1 << 16 and " " not in text:
            return text
    raise ValueError("give the whole address, beginning with https:// or http://")


def _some(events: list[EventType]) -> list[EventType]:
    if not events:
        raise ValueError("choose at least one")
    return list(dict.fromkeys(events))


Url = Annotated[Text, StringConstraints(max_length=2000), AfterValidator(_reachable)]
Events = Annotated[list[EventType], AfterValidator(_some)]


class NewWebhook(Request):
    name: Name
    url: Url
    """It is never shown again, but for its host."""
    events: Events = list(get_args(EventType))


class WebhookChanges(Request):
    """What is left out stays as it is."""

    name: Name | None = None
    url: Url | None = None
    events: Events | None = None
    is_active: bool | None = None
    """A paused webhook is told of nothing that happens meanwhile."""
    new_secret: bool = False
    """The old one signs nothing from then on."""


class Webhook(Schema):
    id: str
    name: str
    origin: str
    """The URL's scheme, host and port. The rest may be a token."""
    events: list[EventType]
    is_active: bool
    created_at: datetime
    secret: str | None = None
    """Only in the reply that makes it."""


class Delivery(Schema):
    id: str
    """It is sent as `webhook-id`, the same at each attempt."""
    webhook_id: str
    event: EventType | Literal["test"]
    text: str
    data: dict[str, Any]
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    outcome: str | None
    """Of the last attempt."""
    created_at: datetime
    attempted_at: datetime | None
    due_at: datetime | None
    """When it is tried next."""
