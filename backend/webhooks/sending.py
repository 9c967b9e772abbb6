"""One signed request, as Standard Webhooks 1.0 has it, with a body that is also a message for Slack."""

import asyncio
import base64
import hmac
import html
import json
import secrets
import ssl
import time
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx

from retentia.shared.db.tables import DeliveryRow, WebhookRow

TIMEOUT_SECONDS = 15
_PREFIX, _LONGEST_PAUSE = "whsec_", 3600


@dataclass(frozen=True)
class Answer:
    outcome: str
    """In our own words, since the receiver's and the library's may repeat the URL."""
    status: int = 0
    pause: float = 0
    """For how many seconds the receiver has asked to be left alone."""


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def send(webhook: WebhookRow, delivery: DeliveryRow) -> Answer:
    body, now = _body(delivery), str(int(time.time()))
    key = base64.b64decode(webhook.secret.removeprefix(_PREFIX))
    signature = hmac.digest(key, f"{delivery.id}.{now}.".encode() + body, "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": "Retentia",
        "webhook-id": delivery.id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        return asyncio.run(_post(httpx.URL(webhook.url), headers, body))
    except TimeoutError:
        return Answer(f"No answer within {TIMEOUT_SECONDS} s.")
    except Exception as error:  # Whatever it is, it is this attempt's outcome, and its text stays out of the log.
        return Answer(_cause(error))


def _body(delivery: DeliveryRow) -> bytes:
    message = {
        "type": delivery.event,
        "timestamp": datetime.fromtimestamp(delivery.created_at, UTC).isoformat(timespec="milliseconds"),
        "text": html.escape(delivery.text, quote=False),  # Or a model named <!channel> would call everyone in Slack.
        "mrkdwn": False,
        "data": delivery.data,
    }
    return json.dumps(message, separators=(",", ":")).encode()


async def _post(url: httpx.URL, headers: dict[str, str], body: bytes) -> Answer:
    """The time limit is on the whole, which httpx's are not. The reply's body is never read."""
    is_local = url.host in ("127.0.0.1", "localhost", "::1")  # Then no proxy can help.
    authorities = httpx.create_ssl_context()
    async with (
        httpx.AsyncClient(timeout=None, follow_redirects=False, verify=authorities, trust_env=not is_local) as client,
        asyncio.timeout(TIMEOUT_SECONDS),
        client.stream("POST", url, headers=headers, content=body) as reply,
    ):
        status, asked = reply.status_code, reply.headers.get("retry-after", "")
    outcome = f"{status} {httpx.codes.get_reason_phrase(status)}".strip() + "."
    if reply.is_redirect:
        outcome += " Redirects are not followed, so give the final URL."
    is_asked = status in (429, 503) and asked.isdecimal()
    return Answer(outcome, status, min(float(asked), _LONGEST_PAUSE) if is_asked else 0)


def _cause(error: BaseException) -> str:
    inner: BaseException | None = error
    while inner and not isinstance(inner, ssl.SSLCertVerificationError):
        inner = inner.__cause__ or inner.__context__
    if inner:
        return "Its certificate is not trusted. For an authority of your own, set SSL_CERT_FILE on the server."
    if isinstance(error, httpx.ConnectError):
        return "No connection: its name is unknown, or nothing listens there."
    return f"The request broke off ({type(error).__name__})."
