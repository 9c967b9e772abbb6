"""Webhooks' queues. An event is queued in the transaction that makes it true, so that none is lost or made twice."""

import hashlib
import json
from typing import Any, Literal

from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.tables import DeliveryRow, Json, ModelRow, WebhookRow

EventType = Literal[
    "version.shipped", "version.kept_back", "job.failed", "drift", "experiment.finished", "folder.problem"
]


def tell_about_model(session: Session, event: EventType, model_id: str, key: str, sentence: str, **data: Any) -> None:
    """As `tell`, with the model's name before the sentence. `key` need only be unique within the model."""
    if model := session.get(ModelRow, model_id):
        about = {"model_id": model.id, "model": model.name}
        tell(session, event, f"{model.id} {key}", f"Model {model.name}: {sentence}", about | data)


def tell(session: Session, event: EventType, key: str, text: str, data: Json) -> None:
    """Queues the event for each webhook that wants it, unless its log has one of this type and `key` already.

    `text` and `data` leave the server, so they must have no sample, no sample's id, and no error's text.
    """
    # The lock keeps a webhook from being deleted meanwhile, which would fail the caller's whole transaction.
    active = select(WebhookRow.id, WebhookRow.events).where(WebhookRow.is_active).order_by(WebhookRow.id)
    for webhook_id, wanted in session.execute(active.with_for_update(read=True, key_share=True)).all():
        if event in wanted:
            queue(session, webhook_id, event, key, text, data)


def queue(session: Session, webhook_id: str, event: str, key: str, text: str, data: Json) -> str:
    """Returns the delivery's id."""
    delivery_id = "msg_" + hashlib.sha256(json.dumps([webhook_id, event, key]).encode()).hexdigest()[:24]
    own = {"id": delivery_id, "webhook_id": webhook_id, "number": last_number(session, webhook_id) + 1}
    row = own | {"event": event, "text": text, "data": data, "created_at": Now(), "due_at": Now()}
    insert = postgresql.insert if session.get_bind().dialect.name == "postgresql" else sqlite.insert
    session.execute(insert(DeliveryRow).values(row).on_conflict_do_nothing())
    return delivery_id


def last_number(session: Session, webhook_id: str) -> int:
    return session.scalar(select(func.max(DeliveryRow.number)).where(DeliveryRow.webhook_id == webhook_id)) or 0
