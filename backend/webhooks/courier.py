"""Working off the webhooks' queues. Each receiver gets one request at a time, whichever process sends it."""

import logging
import random

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from retentia.backend.webhooks.sending import TIMEOUT_SECONDS, Answer, send
from retentia.shared.db.database import Database, Now
from retentia.shared.db.tables import DeliveryRow, WebhookRow
from retentia.shared.db.webhooks import last_number

RETRY_SECONDS = (5, 60, 300, 1800, 7200, 18_000, 36_000, 36_000)
LOG_LENGTH, QUEUE_LENGTH = 1000, 5000
_CLAIM_SECONDS = 4 * TIMEOUT_SECONDS
_IS_DUE = (DeliveryRow.status == "pending") & (DeliveryRow.due_at <= Now())
_IS_FREE = WebhookRow.is_active & (WebhookRow.busy_until <= Now())


class Courier:
    name = "send webhooks"

    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self) -> list[str]:
        has_work = exists().where(DeliveryRow.webhook_id == WebhookRow.id, _IS_DUE)
        with self._database.reading() as session:
            return list(session.scalars(select(WebhookRow.id).where(_IS_FREE, has_work)))

    def do(self, subject: str) -> bool:
        with self._database.writing() as session:
            free = select(WebhookRow).filter_by(id=subject).where(_IS_FREE).with_for_update(key_share=True)
            oldest = select(DeliveryRow).filter_by(webhook_id=subject).where(_IS_DUE).order_by(DeliveryRow.number)
            if not ((webhook := session.scalar(free)) and (delivery := session.scalar(oldest.limit(1)))):
                return False
            webhook.busy_until = session.execute(select(Now())).scalar_one() + _CLAIM_SECONDS
        answer = send(webhook, delivery)
        with self._database.writing() as session:
            _note(session, webhook, delivery.id, answer)
            _trim(session, subject)
        return True


# httpx logs each request with its whole URL.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != Courier.name)


def _note(session: Session, claimed: WebhookRow, delivery_id: str, answer: Answer) -> None:
    webhook = session.get(WebhookRow, claimed.id, with_for_update={"key_share": True})
    if not webhook or webhook.busy_until != claimed.busy_until:  # It was deleted, or another process has taken over.
        return
    now, delivery = session.execute(select(Now())).scalar_one(), session.get_one(DeliveryRow, delivery_id)
    webhook.busy_until = now + answer.pause
    delivery.attempts, delivery.attempted_at, delivery.outcome = delivery.attempts + 1, now, answer.outcome
    if 200 <= answer.status < 300:
        delivery.status, delivery.due_at = "delivered", None
    elif answer.status == 410 and webhook.url == claimed.url:
        delivery.status, delivery.due_at, webhook.is_active = "failed", None, False
        delivery.outcome += " The receiver wants no more, so the webhook is paused."
    elif delivery.attempts > len(RETRY_SECONDS) or delivery.event == "test":
        delivery.status, delivery.due_at = "failed", None
    else:
        delivery.due_at = now + max(answer.pause, RETRY_SECONDS[delivery.attempts - 1] * random.uniform(1, 1.1))


def _trim(session: Session, webhook_id: str) -> None:
    last = last_number(session, webhook_id)
    has_ended = (DeliveryRow.status != "pending") & (DeliveryRow.number <= last - LOG_LENGTH)
    going = has_ended | (DeliveryRow.number <= last - QUEUE_LENGTH)
    session.execute(delete(DeliveryRow).filter_by(webhook_id=webhook_id).where(going))
