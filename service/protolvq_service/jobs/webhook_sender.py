"""Sends events to webhooks, signed as the Standard Webhooks specification says.

Every process takes part.
"""

import asyncio
import base64
import hmac
import threading
import time
from contextlib import suppress

from protolvq_service.errors import UnavailableError
from protolvq_service.store.webhooks import SECONDS_TO_ANSWER, Delivery, WebhookRecords


def signature(delivery: Delivery, timestamp: int) -> str:
    """Give the value of the header webhook-signature."""
    key = base64.b64decode(delivery.secret.removeprefix("whsec_"))
    signed = f"{delivery.id}.{timestamp}.{delivery.body}"
    mac = hmac.digest(key, signed.encode(), "sha256")
    return "v1," + base64.b64encode(mac).decode()


async def _send(delivery: Delivery) -> str | None:
    """Post an event, and give what went wrong, if anything.

    The reply's body is never read, and a redirect counts as a failure.
    """
    import httpx

    now = int(time.time())
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(now),
        "webhook-signature": signature(delivery, now),
    }
    try:
        async with (
            asyncio.timeout(SECONDS_TO_ANSWER),
            httpx.AsyncClient(follow_redirects=False, timeout=None) as client,
            client.stream(
                "POST", delivery.url, content=delivery.body, headers=headers
            ) as reply,
        ):
            return None if reply.is_success else f"It answered {reply.status_code}."
    except TimeoutError:
        return f"It did not answer within {SECONDS_TO_ANSWER} seconds."
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"It cannot be reached ({type(error).__name__})."


class WebhookSender:
    """A routine that starts sending the events that are due.

    Each receiver gets a thread of its own, so a slow one holds up nobody else.
    """

    def __init__(self, webhooks: WebhookRecords) -> None:
        self._webhooks = webhooks
        self._threads: dict[str, threading.Thread] = {}

    def _send_due(self, webhook: str) -> None:
        """Send one receiver its events, until none is due."""
        with suppress(UnavailableError):
            while delivery := self._webhooks.claim(webhook):
                error = asyncio.run(_send(delivery))
                self._webhooks.settle(delivery, error)

    def __call__(self) -> None:
        self._threads = {
            webhook: thread
            for webhook, thread in self._threads.items()
            if thread.is_alive()
        }
        for webhook in set(self._webhooks.due()) - self._threads.keys():
            thread = threading.Thread(
                target=self._send_due, args=[webhook], daemon=True
            )
            self._threads[webhook] = thread
            thread.start()
