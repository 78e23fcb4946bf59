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
from protolvq_service.store.entries import Entry, insert_entries
from protolvq_service.store.tables import audit

# How long a request waits for its event to be committed.
_TIMEOUT_SECONDS = 10
# How long the writer keeps its connection while no event arrives.
_IDLE_SECONDS = 0.1
_MOST_EVENTS_PER_COMMIT = 500


class Event(NamedTuple):
    """One row of the audit log. The fields are the table's columns, in its order."""

    time: float
    actor: str
    request_id: str
    action: str
    model: str | None
    outcome: str
    detail: str | None


class Caller(NamedTuple):
    """Who acts, and in which request."""

    actor: str
    request_id: str

    def event(
        self,
        action: str,
        model: str | None,
        outcome: str = "ok",
        detail: str | None = None,
    ) -> Event:
        """Give the event that this caller has just done something."""
        return Event(
            time.time(), self.actor, self.request_id, action, model, outcome, detail
        )


def record(connection: sa.Connection, *events: Event) -> None:
    """Add events in the transaction that makes the change, so none goes unrecorded."""
    connection.execute(audit.insert(), [event._asdict() for event in events])


class _Waiter(NamedTuple):
    """What a request wants written, and the future on which it waits for that."""

    event: Event
    entries: Sequence[Entry]
    committed: asyncio.Future[None]


def _wake(waiters: list[_Waiter], error: Exception | None) -> None:
    """Tell the waiters how their commit ended. This must run on their event loop."""
    for waiter in waiters:
        if waiter.committed.done():
            continue
        if error is None:
            waiter.committed.set_result(None)
        else:
            waiter.committed.set_exception(error)


def _give_up(committed: asyncio.Future[None]) -> None:
    if not committed.done():
        problem = "The database does not answer, so nothing can be recorded."
        committed.set_exception(UnavailableError(f"{problem} Try again shortly."))


class AuditLog:
    """Reads the audit log, and appends the events that have no transaction to join.

    `append` serves one event loop. One thread writes, and the events that arrive during
    a commit share the next one (group commit).
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: SimpleQueue[_Waiter] = SimpleQueue()
        # Compiled once, since every prediction runs it.
        statement = audit.insert().inline()
        compiled = statement.compile(database.engine, column_keys=Event._fields)
        self._insert_sql = str(compiled)
        self._is_positional = compiled.positional
        self._loop: asyncio.AbstractEventLoop | None = None

    async def append(self, event: Event, entries: Sequence[Entry] = ()) -> None:
        """Commit an event, and with it these entries of the prediction log."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            writer = threading.Thread(
                target=self._write_forever, args=[self._loop], daemon=True
            )
            writer.start()
        committed = self._loop.create_future()
        timer = self._loop.call_later(_TIMEOUT_SECONDS, _give_up, committed)
        # Last of all, so that the writer does not wake only to wait for the GIL.
        self._waiting.put(_Waiter(event, entries, committed))
        try:
            await committed
        finally:
            timer.cancel()

    def _next_waiters(self, timeout: float | None) -> list[_Waiter]:
        """Wait for one waiter, and take those that queue behind it as well."""
        waiters = []
        with suppress(Empty):
            waiters.append(self._waiting.get(timeout=timeout))
            while not self._waiting.empty() and len(waiters) < _MOST_EVENTS_PER_COMMIT:
                waiters.append(self._waiting.get())
        return waiters

    def _commit(self, connection: sa.Connection, waiters: list[_Waiter]) -> None:
        """Write the waiters' events and entries, on a connection that autocommits."""
        rows = [
            tuple(waiter.event) if self._is_positional else waiter.event._asdict()
            for waiter in waiters
        ]
        entries = [entry for waiter in waiters for entry in waiter.entries]
        if not entries:
            connection.exec_driver_sql(self._insert_sql, rows)
            return
        connection.exec_driver_sql("BEGIN")
        try:
            connection.exec_driver_sql(self._insert_sql, rows)
            insert_entries(connection, entries)
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            # The pool takes this connection for one without a transaction, and would
            # not roll it back.
            connection.invalidate()
            raise

    def _write_forever(self, loop: asyncio.AbstractEventLoop) -> None:
        """Run the writer's thread. It keeps its connection while events keep coming."""
        while waiters := self._next_waiters(timeout=None):
            try:
                with self._database.appending() as connection:
                    while waiters:
                        still_waiting = [
                            waiter for waiter in waiters if not waiter.committed.done()
                        ]
                        if still_waiting:
                            self._commit(connection, still_waiting)
                        loop.call_soon_threadsafe(_wake, waiters, None)
                        waiters = self._next_waiters(timeout=_IDLE_SECONDS)
            except Exception as error:
                loop.call_soon_threadsafe(_wake, waiters, error)

    def page(
        self, limit: int, before: int | None, action: str | None, request_id: str | None
    ) -> AuditPage:
        """List the events whose id is below `before`, newest first."""
        query = audit.select().order_by(audit.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(audit.c.id < before)
        if action is not None:
            query = query.where(audit.c.action == action)
        if request_id is not None:
            query = query.where(audit.c.request_id == request_id)
        with self._database.read() as connection:
            rows = connection.execute(query).mappings()
            entries = [AuditEntry(**row) for row in rows]
        next_before = entries[-1].id if len(entries) == limit else None
        return AuditPage(entries=entries, next_before=next_before)
