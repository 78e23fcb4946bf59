"""Receivers of events, and the events that wait for them. An event commits with the change that it tells of."""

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
_MOST_WEBHOOKS = 100
# The pauses double from a second up to six hours, so these attempts span three days.
_MOST_ATTEMPTS, _LONGEST_PAUSE = 27, 6 * 3600


class Delivery(NamedTuple):
    """One attempt to tell one receiver of one event."""

    id: str
    webhook: str
    body: str
    attempts: int
    url: str
    secret: str


def announce(
    connection: sa.Connection, event: EventName, data: Mapping[str, object]
) -> None:
    """Queue an event for all who asked for it. `data` must hold nothing about a patient."""
    body = orjson.dumps(
        {"type": event, "timestamp": datetime.now(UTC), "data": data}
    ).decode()
    for row in connection.execute(sa.select(webhooks.c.id, webhooks.c.events)).all():
        if event in row.events:
            new = {
                "id": f"msg_{uuid.uuid4().hex}",
                "webhook": row.id,
                "body": body,
                "attempts": 0,
            }
            connection.execute(deliveries.insert().values(due_at=time.time(), **new))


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
            "secret": "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
            "created_at": time.time(),
        }
        with self._database.write() as connection:
            if (
                connection.execute(
                    sa.select(sa.func.count()).select_from(webhooks)
                ).scalar_one()
                >= _MOST_WEBHOOKS
            ):
                raise ConflictError(
                    f"There are {_MOST_WEBHOOKS} webhooks, which is the limit. Delete one first."
                )
            connection.execute(webhooks.insert().values(values))
            record(
                connection,
                caller.did(
                    "create-webhook",
                    None,
                    detail=f"{values['id']}, to {request.url.host}",
                ),
            )
        return NewWebhook(waiting=0, last_error=None, **values)

    def all(self) -> Webhooks:
        """List the receivers, without their secrets."""
        waiting = (
            sa.select(sa.func.count())
            .where(deliveries.c.webhook == webhooks.c.id)
            .scalar_subquery()
        )
        with self._database.read() as connection:
            rows = connection.execute(
                sa.select(webhooks, waiting.label("waiting")).order_by(
                    webhooks.c.created_at
                )
            )
            return Webhooks(webhooks=[Webhook(**row._asdict()) for row in rows])

    def delete(self, webhook: str, caller: Caller) -> None:
        """Remove a receiver, with the events that wait for it."""
        with self._database.write() as connection:
            if (
                not webhook.isalnum()
                or not connection.execute(
                    webhooks.delete().where(webhooks.c.id == webhook)
                ).rowcount
            ):
                raise NotFoundError(
                    f"There is no webhook {quoted(webhook)}. GET /webhooks lists them."
                )
            connection.execute(
                deliveries.delete().where(deliveries.c.webhook == webhook)
            )
            record(connection, caller.did("delete-webhook", None, detail=webhook))

    def due(self) -> list[str]:
        """List the receivers for which an event is due."""
        is_due = sa.exists().where(
            deliveries.c.webhook == webhooks.c.id, deliveries.c.due_at <= time.time()
        )
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(webhooks.c.id).where(is_due)))

    def claim(self, webhook: str) -> Delivery | None:
        """Take a receiver's next event. If this process dies, the event falls due again for another."""
        query = sa.select(deliveries, webhooks.c.url, webhooks.c.secret).join(
            webhooks, webhooks.c.id == deliveries.c.webhook
        )
        query = query.where(
            webhooks.c.id == webhook, deliveries.c.due_at <= time.time()
        ).order_by(deliveries.c.due_at)
        with self._database.write() as connection:
            if (row := connection.execute(query.limit(1)).first()) is None:
                return None
            lease = {
                "attempts": row.attempts + 1,
                "due_at": time.time() + SECONDS_TO_ANSWER + 2,
            }
            connection.execute(
                deliveries.update().where(deliveries.c.id == row.id).values(lease)
            )
        return Delivery(
            row.id, webhook, row.body, row.attempts + 1, row.url, row.secret
        )

    def settle(self, delivery: Delivery, error: str | None) -> None:
        """Note how an attempt ended."""
        this = deliveries.c.id == delivery.id
        with self._database.write(durable=False) as connection:
            connection.execute(
                webhooks.update()
                .where(webhooks.c.id == delivery.webhook)
                .values(last_error=error)
            )
            if error and delivery.attempts < _MOST_ATTEMPTS:
                pause = min(
                    2 ** (delivery.attempts - 1), _LONGEST_PAUSE
                ) * random.uniform(1, 1.2)
                connection.execute(
                    deliveries.update().where(this).values(due_at=time.time() + pause)
                )
                return
            connection.execute(deliveries.delete().where(this))
            if error:
                detail = f"{delivery.id}, for {delivery.webhook}"
                record(
                    connection,
                    Caller("protolvq", delivery.id).did(
                        "deliver", None, "failed", detail
                    ),
                )
