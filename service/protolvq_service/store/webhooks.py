"""Receivers of events, and the events that wait for them.

An event commits with the change that it tells of.
"""

import base64
import random
import secrets
import time
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from protolvq.errors import quoted

from protolvq_service.errors import ConflictError, NotFoundError
from protolvq_service.schemas.in_use import (
    EventName,
    NewWebhook,
    Webhook,
    WebhookRequest,
    Webhooks,
)
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.tables import deliveries, webhooks

SECONDS_TO_ANSWER = 15
# A claimed event is left to its sender for this much longer than an answer may take.
_LEASE_MARGIN_SECONDS = 2
_SECRET_BYTES = 32
_MOST_WEBHOOKS = 100
# The pauses double from a second up to six hours, so these attempts span three days.
_MOST_ATTEMPTS = 27
_LONGEST_PAUSE_SECONDS = 6 * 3600
# Each pause is lengthened by a random factor up to this.
_MOST_JITTER = 1.2


class Delivery(NamedTuple):
    """One attempt to tell one receiver of one event. `attempts` counts this one too."""

    id: str
    webhook: str
    body: str
    attempts: int
    url: str
    secret: str


def announce(
    connection: sa.Connection, event: EventName, data: Mapping[str, object]
) -> None:
    """Queue an event for all who asked for it, within the caller's transaction.

    `data` must hold nothing about a patient.
    """
    message = {"type": event, "timestamp": datetime.now(UTC), "data": data}
    body = orjson.dumps(message).decode()
    receivers = connection.execute(sa.select(webhooks.c.id, webhooks.c.events)).all()
    for receiver in receivers:
        if event in receiver.events:
            insert = deliveries.insert().values(
                id=f"msg_{uuid.uuid4().hex}",
                webhook=receiver.id,
                body=body,
                attempts=0,
                due_at=time.time(),
            )
            connection.execute(insert)


def _new_secret() -> str:
    key = secrets.token_bytes(_SECRET_BYTES)
    return "whsec_" + base64.b64encode(key).decode()


def _pause_after(attempts: int) -> float:
    """Give the seconds until the next attempt: exponential backoff, with jitter."""
    backoff: int = min(2 ** (attempts - 1), _LONGEST_PAUSE_SECONDS)
    return backoff * random.uniform(1, _MOST_JITTER)


class WebhookRecords:
    """All receivers, and their deliveries."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, request: WebhookRequest, caller: Caller) -> NewWebhook:
        """Register a receiver, under a new secret."""
        values: dict[str, Any] = {
            "id": uuid.uuid4().hex,
            "url": str(request.url),
            "events": list(dict.fromkeys(request.events)),
            "secret": _new_secret(),
            "created_at": time.time(),
        }
        count_webhooks = sa.select(sa.func.count()).select_from(webhooks)
        with self._database.write() as connection:
            if connection.execute(count_webhooks).scalar_one() >= _MOST_WEBHOOKS:
                raise ConflictError(
                    f"There are {_MOST_WEBHOOKS} webhooks, which is the limit. "
                    "Delete one first."
                )
            connection.execute(webhooks.insert().values(values))
            detail = f"{values['id']}, to {request.url.host}"
            record(connection, caller.event("create-webhook", None, detail=detail))
        return NewWebhook(waiting=0, last_error=None, **values)

    def all(self) -> Webhooks:
        """List the receivers, without their secrets."""
        waiting = (
            sa.select(sa.func.count())
            .where(deliveries.c.webhook == webhooks.c.id)
            .scalar_subquery()
            .label("waiting")
        )
        query = sa.select(webhooks, waiting).order_by(webhooks.c.created_at)
        with self._database.read() as connection:
            rows = connection.execute(query)
            return Webhooks(webhooks=[Webhook(**row._asdict()) for row in rows])

    def delete(self, webhook: str, caller: Caller) -> None:
        """Remove a receiver, with the events that wait for it."""
        delete_receiver = webhooks.delete().where(webhooks.c.id == webhook)
        delete_events = deliveries.delete().where(deliveries.c.webhook == webhook)
        with self._database.write() as connection:
            existed = webhook.isalnum() and connection.execute(delete_receiver).rowcount
            if not existed:
                raise NotFoundError(
                    f"There is no webhook {quoted(webhook)}. GET /webhooks lists them."
                )
            connection.execute(delete_events)
            record(connection, caller.event("delete-webhook", None, detail=webhook))

    def due(self) -> list[str]:
        """List the receivers for which an event is due."""
        is_due = sa.exists().where(
            deliveries.c.webhook == webhooks.c.id, deliveries.c.due_at <= time.time()
        )
        query = sa.select(webhooks.c.id).where(is_due)
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def claim(self, webhook: str) -> Delivery | None:
        """Lease a receiver's next event that is due.

        If this process dies, the event falls due again for another.
        """
        query = (
            sa.select(deliveries, webhooks.c.url, webhooks.c.secret)
            .join(webhooks, webhooks.c.id == deliveries.c.webhook)
            .where(webhooks.c.id == webhook, deliveries.c.due_at <= time.time())
            .order_by(deliveries.c.due_at)
            .limit(1)
        )
        with self._database.write() as connection:
            row = connection.execute(query).first()
            if row is None:
                return None
            attempts = row.attempts + 1
            lease_ends_at = time.time() + SECONDS_TO_ANSWER + _LEASE_MARGIN_SECONDS
            lease = (
                deliveries.update()
                .where(deliveries.c.id == row.id)
                .values(attempts=attempts, due_at=lease_ends_at)
            )
            connection.execute(lease)
        return Delivery(row.id, webhook, row.body, attempts, row.url, row.secret)

    def settle(self, delivery: Delivery, error: str | None) -> None:
        """Note how an attempt ended, and schedule another if one is needed and left."""
        is_delivery = deliveries.c.id == delivery.id
        note_error = (
            webhooks.update()
            .where(webhooks.c.id == delivery.webhook)
            .values(last_error=error)
        )
        with self._database.write(durable=False) as connection:
            connection.execute(note_error)
            if error and delivery.attempts < _MOST_ATTEMPTS:
                due_at = time.time() + _pause_after(delivery.attempts)
                retry = deliveries.update().where(is_delivery).values(due_at=due_at)
                connection.execute(retry)
                return
            connection.execute(deliveries.delete().where(is_delivery))
            if error:
                service = Caller(actor="protolvq", request_id=delivery.id)
                detail = f"{delivery.id}, for {delivery.webhook}"
                record(connection, service.event("deliver", None, "failed", detail))
