"""The append-only record of who did what. It holds no patient values."""

import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import sqlalchemy as sa

from protolvq_service.errors import UnavailableError
from protolvq_service.schemas.replies import AuditEntry, AuditPage
from protolvq_service.store.database import Database
from protolvq_service.store.tables import audit

_PATIENCE_SECONDS = 10


class Caller(NamedTuple):
    actor: str
    request_id: str

    def did(self, action: str, model: str | None, outcome: str = "ok", detail: str | None = None) -> "Event":
        return Event(time.time(), self.actor, self.request_id, action, model, outcome, detail)


class Event(NamedTuple):
    time: float
    actor: str
    request_id: str
    action: str
    model: str | None
    outcome: str
    detail: str | None


_SQLITE_INSERT = f"INSERT INTO {audit.name} ({', '.join(Event._fields)}) VALUES ({', '.join('?' * len(Event._fields))})"


def record(connection: sa.Connection, *events: Event) -> None:
    """In the transaction that makes the change, so that none goes unrecorded."""
    connection.execute(audit.insert(), [event._asdict() for event in events])


class AuditLog:
    """`append` serves one event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._direct: sqlite3.Connection | None = None
        self._writer = ThreadPoolExecutor(1)
        self._waiting: list[Event] = []
        self._next_commit: asyncio.Task[None] | None = None
        self._committing = asyncio.Lock()

    async def append(self, event: Event) -> None:
        """Returns once the event is committed."""
        # A free SQLite file takes the row in less time than waking a thread would.
        if self._database.is_sqlite:
            try:
                (self._direct or self._connect()).execute(_SQLITE_INSERT, tuple(event))
                return
            except sqlite3.Error:
                pass  # Busy, most likely. The writer waits its turn, and reports a real fault.
        self._waiting.append(event)
        self._next_commit = self._next_commit or asyncio.create_task(self._commit_waiting())
        await asyncio.shield(self._next_commit)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(str(self._database.url.database), timeout=0, isolation_level=None)
        connection.execute("PRAGMA synchronous=NORMAL")
        self._direct = connection
        return connection

    async def _commit_waiting(self) -> None:
        """Events that arrive during one commit share the next."""
        async with self._committing:
            events, self._waiting, self._next_commit = self._waiting, [], None
            try:
                await asyncio.wait_for(asyncio.wrap_future(self._writer.submit(self._write, events)), _PATIENCE_SECONDS)
            except TimeoutError:
                raise UnavailableError(
                    "The database does not answer, so nothing can be recorded. Try again shortly."
                ) from None

    def _write(self, events: list[Event]) -> None:
        with self._database.write(durable=False) as connection:
            record(connection, *events)

    def page(self, limit: int, before: int | None, action: str | None, request_id: str | None) -> AuditPage:
        query = audit.select().order_by(audit.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(audit.c.id < before)
        for column, value in ((audit.c.action, action), (audit.c.request_id, request_id)):
            query = query if value is None else query.where(column == value)
        with self._database.read() as connection:
            entries = [AuditEntry(**row) for row in connection.execute(query).mappings()]
        return AuditPage(entries=entries, next_before=entries[-1].id if len(entries) == limit else None)
