"""Webhooks, and the log of their deliveries. All of it is for administrators."""

import asyncio
import time
from typing import Annotated

import httpx
from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from retentia.backend.http.schemas import Id, Limit, Offset, Page
from retentia.backend.http.services import Injected, Services
from retentia.backend.webhooks.schemas import Delivery, NewWebhook, Webhook, WebhookChanges
from retentia.backend.webhooks.sending import new_secret
from retentia.shared.db import webhooks
from retentia.shared.db.accounts import named
from retentia.shared.db.database import Now
from retentia.shared.db.tables import DeliveryRow, WebhookRow, new_id
from retentia.shared.errors import Conflict, InputError, NotFound
from retentia.shared.schemas import Text

router = APIRouter(tags=["webhooks"])

Wait = Annotated[float, Query(ge=0, le=60, description="For so many seconds, the reply waits for the attempt")]
_MOST_WEBHOOKS = 50


@router.get("/webhooks")
def list_webhooks(services: Injected) -> list[Webhook]:
    with services.database.reading() as session:
        return [_shown(row) for row in session.scalars(select(WebhookRow).order_by(WebhookRow.created_at))]


@router.post("/webhooks", status_code=201)
def create_webhook(wanted: NewWebhook, request: Request, services: Injected) -> Webhook:
    """It is told of what happens from now on. The secret is shown this once."""
    with services.database.writing() as session:
        if session.execute(select(func.count(WebhookRow.id))).scalar_one() >= _MOST_WEBHOOKS:
            raise InputError("name", f"there are {_MOST_WEBHOOKS} webhooks, which is the limit. Remove one.")
        now = session.scalar(select(Now()))
        session.add(row := WebhookRow(id=new_id(), secret=new_secret(), created_at=now, **wanted.model_dump()))
    request.state.detail = _described(row)
    return _shown(row, with_secret=True)


@router.patch("/webhooks/{webhook_id}")
def change_webhook(webhook_id: Id, changes: WebhookChanges, request: Request, services: Injected) -> Webhook:
    values = changes.model_dump(exclude_none=True, exclude={"new_secret"})
    values |= {"secret": new_secret()} if changes.new_secret else {}
    with services.database.writing() as session:
        row = _locked(session, webhook_id)
        for name, value in values.items():
            setattr(row, name, value)
    request.state.detail = f"{_described(row)}: {', '.join(values) or 'nothing'}"
    return _shown(row, with_secret=changes.new_secret)


@router.delete("/webhooks/{webhook_id}", status_code=204)
def delete_webhook(webhook_id: Id, request: Request, services: Injected) -> None:
    """Its log goes too, and what it has yet to be sent."""
    with services.database.writing() as session:
        session.delete(row := _locked(session, webhook_id))
    request.state.detail = _described(row)


@router.post("/webhooks/{webhook_id}/test", status_code=202)
async def test_webhook(webhook_id: Id, request: Request, services: Injected, wait: Wait = 20) -> Delivery:
    """Sends it an event of the type `test`, which is tried once."""

    def queue() -> str:
        with services.database.writing() as session:
            request.state.detail = _described(row := _active(session, webhook_id))
            return webhooks.queue(session, row.id, "test", new_id(), f"Retentia can reach {row.name}.", {})

    return await _attempted(await run_in_threadpool(queue), 0, services, wait)


@router.get("/deliveries")
def list_deliveries(
    services: Injected, webhook_id: Text | None = None, limit: Limit = 50, offset: Offset = 0
) -> Page[Delivery]:
    """The log, newest first."""
    only = [DeliveryRow.webhook_id == webhook_id] if webhook_id else []
    query = select(DeliveryRow).where(*only).order_by(DeliveryRow.created_at.desc(), DeliveryRow.number.desc())
    with services.database.reading() as session:
        if webhook_id and not session.get(WebhookRow, webhook_id):
            raise _no_webhook(webhook_id)
        rows = session.scalars(query.order_by(DeliveryRow.id).limit(limit).offset(offset))
        items = [Delivery.model_validate(row, from_attributes=True) for row in rows]
        total = session.execute(select(func.count(DeliveryRow.id)).where(*only)).scalar_one()
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.post("/deliveries/{delivery_id}/retry", status_code=202)
async def retry_delivery(delivery_id: Id, request: Request, services: Injected, wait: Wait = 20) -> Delivery:
    """Sends it again now, with the same id and body."""

    def queue() -> int:
        with services.database.writing() as session:
            row = _delivery(session, delivery_id)
            request.state.detail = f"delivery {row.id} of {_described(_active(session, row.webhook_id))}"
            session.refresh(row)  # An attempt may have ended before the lock was had.
            row.status, row.due_at = "pending", session.scalar(select(Now()))
            return row.attempts

    return await _attempted(delivery_id, await run_in_threadpool(queue), services, wait)


async def _attempted(delivery_id: str, attempts: int, services: Services, wait: float) -> Delivery:
    """The delivery, once it has had more than so many attempts or the time is up."""

    def read() -> Delivery:
        with services.database.reading() as session:
            return Delivery.model_validate(_delivery(session, delivery_id), from_attributes=True)

    deadline = time.monotonic() + wait
    while (delivery := await run_in_threadpool(read)).attempts <= attempts and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return delivery


def _locked(session: Session, webhook_id: str) -> WebhookRow:
    if (row := session.get(WebhookRow, webhook_id, with_for_update={"key_share": True})) is None:
        raise _no_webhook(webhook_id)
    return row


def _active(session: Session, webhook_id: str) -> WebhookRow:
    if not (row := _locked(session, webhook_id)).is_active:
        raise Conflict(f"The webhook {row.name} is paused. Resume it first.")
    return row


def _delivery(session: Session, delivery_id: str) -> DeliveryRow:
    if (row := session.get(DeliveryRow, delivery_id)) is None:
        raise NotFound(f"The log has no delivery {delivery_id}.")
    return row


def _no_webhook(webhook_id: str) -> NotFound:
    return NotFound(f"There is no webhook {webhook_id}. It may have been removed.")


def _described(row: WebhookRow) -> str:
    """For the record, which gets no part of the URL: even a host's name can be a token."""
    return named("webhook", row.id, row.name)


def _shown(row: WebhookRow, with_secret: bool = False) -> Webhook:
    url = httpx.URL(row.url)
    own = {"origin": f"{url.scheme}://{url.netloc.decode()}", "secret": row.secret if with_secret else None}
    return Webhook.model_validate(vars(row) | own)
