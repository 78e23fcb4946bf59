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
from http import HTTPStatus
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
# An overloaded receiver that names no time is left alone for at most this long, so that
# one event which it cannot take does not hold up the others for hours.
_LONGEST_THROTTLE_SECONDS = 60
_OVERLOADED = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
_STOPPED = (
    "It answered 410 (Gone), so it gets no more events. To start again, delete this "
    "webhook and register it anew."
)
_IS_ACTIVE = webhooks.c.stopped_at.is_(None)


class Delivery(NamedTuple):
    """One attempt to tell one receiver of one event. `attempts` counts this one too."""

    id: str
    webhook: str
    body: str
    attempts: int
    url: str
    secret: str


class Failure(NamedTuple):
    """How an attempt failed. `retry_after` is the seconds that the reply asked for."""

    message: str
    status: int | None = None
    retry_after: float | None = None


def announce(
    connection: sa.Connection, event: EventName, data: Mapping[str, object]
) -> None:
    """Queue an event for all who asked for it, within the caller's transaction.

    `data` must hold nothing about a patient.
    """
    message = {"type": event, "timestamp": datetime.now(UTC), "data": data}
    body = orjson.dumps(message).decode()
    query = sa.select(webhooks.c.id, webhooks.c.events).where(_IS_ACTIVE)
    for receiver in connection.execute(query).all():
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


def _receiver_pause(failure: Failure, attempts: int) -> float:
    """Give the seconds for which a failure holds back all of a receiver's events."""
    if failure.retry_after:
        return min(failure.retry_after, _LONGEST_PAUSE_SECONDS)
    if failure.status in _OVERLOADED:
        return min(_pause_after(attempts), _LONGEST_THROTTLE_SECONDS)
    return 0


def _is_free_at(moment: float) -> sa.ColumnElement[bool]:
    """Select the receivers that are not stopped, nor paused beyond a moment."""
    paused_until = sa.func.coalesce(webhooks.c.paused_until, 0)
    return _IS_ACTIVE & (paused_until <= moment)


def _listed(row: sa.Row[Any]) -> Webhook:
    """Describe a receiver, without a pause that is over."""
    values = row._asdict()
    if row.paused_until is not None and row.paused_until <= time.time():
        values["paused_until"] = None
    return Webhook(**values)


def _note_error(connection: sa.Connection, webhook: str, error: str | None) -> None:
    """Keep the last error. An attempt that ends late must not hide why it stopped."""
    update = webhooks.update().where(webhooks.c.id == webhook, _IS_ACTIVE)
    connection.execute(update.values(last_error=error))


def _hold_back(connection: sa.Connection, webhook: str, seconds: float) -> None:
    """Pause a receiver, unless another attempt has paused it for longer."""
    until = time.time() + seconds
    update = webhooks.update().where(webhooks.c.id == webhook, _is_free_at(until))
    connection.execute(update.values(paused_until=until))


def _service(delivery: Delivery) -> Caller:
    return Caller(actor="protolvq", request_id=delivery.id)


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
            return Webhooks(webhooks=[_listed(row) for row in rows])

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
        now = time.time()
        is_due = sa.exists().where(
            deliveries.c.webhook == webhooks.c.id, deliveries.c.due_at <= now
        )
        query = sa.select(webhooks.c.id).where(is_due, _is_free_at(now))
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def claim(self, webhook: str) -> Delivery | None:
        """Lease a receiver's next event that is due.

        If this process dies, the event falls due again for another.
        """
        now = time.time()
        query = (
            sa.select(deliveries, webhooks.c.url, webhooks.c.secret)
            .join(webhooks, webhooks.c.id == deliveries.c.webhook)
            .where(webhooks.c.id == webhook, _is_free_at(now))
            .where(deliveries.c.due_at <= now)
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

    def settle(self, delivery: Delivery, failure: Failure | None) -> None:
        """Note how an attempt ended, and decide what follows."""
        if failure is None:
            self._finish(delivery)
        elif failure.status == HTTPStatus.GONE:
            self._stop(delivery)
        else:
            self._retry(delivery, failure)

    def _finish(self, delivery: Delivery) -> None:
        """Remove an event that has arrived."""
        delete_event = deliveries.delete().where(deliveries.c.id == delivery.id)
        with self._database.write(durable=False) as connection:
            _note_error(connection, delivery.webhook, None)
            connection.execute(delete_event)

    def _stop(self, delivery: Delivery) -> None:
        """Stop a receiver for good, and drop the events that wait for it."""
        webhook = delivery.webhook
        stop = (
            webhooks.update()
            .where(webhooks.c.id == webhook, _IS_ACTIVE)
            .values(stopped_at=time.time(), paused_until=None, last_error=_STOPPED)
        )
        delete_events = deliveries.delete().where(deliveries.c.webhook == webhook)
        with self._database.write() as connection:
            if not connection.execute(stop).rowcount:
                return
            dropped = connection.execute(delete_events).rowcount
            detail = f"{webhook} answered 410; events dropped: {dropped}"
            event = _service(delivery).event("stop-webhook", None, detail=detail)
            record(connection, event)

    def _retry(self, delivery: Delivery, failure: Failure) -> None:
        """Schedule another attempt, or drop the event if none is left."""
        is_delivery = deliveries.c.id == delivery.id
        receiver_pause = _receiver_pause(failure, delivery.attempts)
        with self._database.write(durable=False) as connection:
            _note_error(connection, delivery.webhook, failure.message)
            if receiver_pause:
                _hold_back(connection, delivery.webhook, receiver_pause)
            if delivery.attempts < _MOST_ATTEMPTS:
                due_at = time.time() + _pause_after(delivery.attempts)
                retry = deliveries.update().where(is_delivery).values(due_at=due_at)
                connection.execute(retry)
                return
            connection.execute(deliveries.delete().where(is_delivery))
            detail = f"{delivery.id}, for {delivery.webhook}"
            event = _service(delivery).event("deliver", None, "failed", detail)
            record(connection, event)
