"""The append-only record of who did what. It holds no patient values."""

import asyncio
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

import sqlalchemy as sa

from protolvq_service.errors import UnavailableError
from protolvq_service.schemas.replies import AuditEntry, AuditPage
from protolvq_service.store.database import Database
from protolvq_service.store.entries import Entry, insert
from protolvq_service.store.tables import audit

_PATIENCE_SECONDS = 10
_IDLE_SECONDS = 0.1
_MOST_AT_ONCE = 500


class Caller(NamedTuple):
    actor: str
    request_id: str

    def did(
        self,
        action: str,
        model: str | None,
        outcome: str = "ok",
        detail: str | None = None,
    ) -> "Event":
        return Event(
            time.time(), self.actor, self.request_id, action, model, outcome, detail
        )


class Event(NamedTuple):
    time: float
    actor: str
    request_id: str
    action: str
    model: str | None
    outcome: str
    detail: str | None


def record(connection: sa.Connection, *events: Event) -> None:
    """In the transaction that makes the change, so that none goes unrecorded."""
    connection.execute(audit.insert(), [event._asdict() for event in events])


class _Waiter(NamedTuple):
    event: Event
    entries: Sequence[Entry]
    committed: asyncio.Future[None]


def _release(waiters: list[_Waiter], error: Exception | None) -> None:
    for _, _, committed in waiters:
        if committed.done():
            continue
        if error is None:
            committed.set_result(None)
        else:
            committed.set_exception(error)


class AuditLog:
    """`append` serves one event loop. One thread writes, and events that arrive during a commit share the next."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: SimpleQueue[_Waiter] = SimpleQueue()
        # Compiled once: every prediction runs it.
        statement = (
            audit.insert().inline().compile(database.engine, column_keys=Event._fields)
        )
        self._insert, self._by_position = str(statement), statement.positional
        self._loop: asyncio.AbstractEventLoop | None = None

    async def append(self, event: Event, entries: Sequence[Entry] = ()) -> None:
        """Returns once the event is committed, and with it these entries of the prediction log."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            threading.Thread(
                target=self._write_forever, args=[self._loop], daemon=True
            ).start()
        self._waiting.put(waiter := _Waiter(event, entries, self._loop.create_future()))
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await waiter.committed
        except TimeoutError:
            raise UnavailableError(
                "The database does not answer, so nothing can be recorded. Try again shortly."
            ) from None

    def _next_waiters(self, seconds: float | None) -> list[_Waiter]:
        waiters = []
        with suppress(Empty):
            waiters.append(self._waiting.get(timeout=seconds))
            while not self._waiting.empty() and len(waiters) < _MOST_AT_ONCE:
                waiters.append(self._waiting.get())
        return waiters

    def _commit(self, connection: sa.Connection, waiters: list[_Waiter]) -> None:
        rows = [
            tuple(event) if self._by_position else event._asdict()
            for event, _, _ in waiters
        ]
        if not (entries := [entry for each in waiters for entry in each.entries]):
            connection.exec_driver_sql(self._insert, rows)
            return
        connection.exec_driver_sql("BEGIN")
        try:
            connection.exec_driver_sql(self._insert, rows)
            insert(connection, entries)
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            # The pool takes this connection for one without a transaction, and would not roll it back.
            connection.invalidate()
            raise

    def _write_forever(self, loop: asyncio.AbstractEventLoop) -> None:
        while waiters := self._next_waiters(None):
            try:
                # The connection is kept while events keep coming.
                with self._database.appending() as connection:
                    while waiters:
                        if alive := [
                            each for each in waiters if not each.committed.cancelled()
                        ]:
                            self._commit(connection, alive)
                        loop.call_soon_threadsafe(_release, waiters, None)
                        waiters = self._next_waiters(_IDLE_SECONDS)
            except Exception as error:
                loop.call_soon_threadsafe(_release, waiters, error)

    def page(
        self, limit: int, before: int | None, action: str | None, request_id: str | None
    ) -> AuditPage:
        query = audit.select().order_by(audit.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(audit.c.id < before)
        for column, value in (
            (audit.c.action, action),
            (audit.c.request_id, request_id),
        ):
            query = query if value is None else query.where(column == value)
        with self._database.read() as connection:
            entries = [
                AuditEntry(**row) for row in connection.execute(query).mappings()
            ]
        return AuditPage(
            entries=entries,
            next_before=entries[-1].id if len(entries) == limit else None,
        )
