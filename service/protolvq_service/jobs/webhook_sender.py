"""Sends events to webhooks, signed as the Standard Webhooks specification says.

Every process takes part.
"""

import asyncio
import base64
import hmac
import threading
import time
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from pathlib import Path

from protolvq_service.errors import UnavailableError, UnreachableError
from protolvq_service.store.webhooks import Delivery, Failure, WebhookRecords


def signature(delivery: Delivery, timestamp: int) -> str:
    """Give the value of the header webhook-signature."""
    key = base64.b64decode(delivery.secret.removeprefix("whsec_"))
    signed = f"{delivery.id}.{timestamp}.{delivery.body}"
    mac = hmac.digest(key, signed.encode(), "sha256")
    return "v1," + base64.b64encode(mac).decode()


def _seconds_to_wait(retry_after: str) -> float | None:
    """Read a Retry-After header, which is seconds or a date (RFC 9110, 10.2.3)."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    # The oldest form of a date names no zone.
    date = date.replace(tzinfo=date.tzinfo or UTC)
    return max(0, date.timestamp() - time.time())


async def _send(delivery: Delivery, ca_file: Path | None) -> Failure | None:
    """Post an event, and give what went wrong, if anything."""
    # Imported here, so that a service without webhooks never loads httpx.
    from protolvq_service.jobs.webhook_connection import post

    now = int(time.time())
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(now),
        "webhook-signature": signature(delivery, now),
    }
    try:
        reply = await post(delivery.url, delivery.body, headers, ca_file)
    except UnreachableError as error:
        return Failure(str(error))
    if reply.is_success:
        return None
    retry_after = _seconds_to_wait(reply.headers.get("retry-after", ""))
    return Failure(f"It answered {reply.status_code}.", reply.status_code, retry_after)


class WebhookSender:
    """A routine that starts sending the events that are due.

    Each receiver gets a thread of its own, so a slow one holds up nobody else.
    """

    def __init__(self, webhooks: WebhookRecords, ca_file: Path | None) -> None:
        self._webhooks = webhooks
        self._ca_file = ca_file
        self._threads: dict[str, threading.Thread] = {}

    def send_due(self, webhook: str) -> None:
        """Send one receiver its events, until none is due."""
        with suppress(UnavailableError):
            while delivery := self._webhooks.claim(webhook):
                failure = asyncio.run(_send(delivery, self._ca_file))
                self._webhooks.settle(delivery, failure)

    def __call__(self) -> None:
        self._threads = {
            webhook: thread
            for webhook, thread in self._threads.items()
            if thread.is_alive()
        }
        for webhook in set(self._webhooks.due()) - self._threads.keys():
            thread = threading.Thread(target=self.send_due, args=[webhook], daemon=True)
            self._threads[webhook] = thread
            thread.start()
