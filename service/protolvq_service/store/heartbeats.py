"""Which processes are alive, by the database's clock."""

import socket
import time
import uuid
import zlib

import sqlalchemy as sa

from protolvq_service.store.database import Database
from protolvq_service.store.tables import heartbeats

# The row of a process that has been silent for this long is deleted.
_FORGET_AFTER_SECONDS = 3600


def _host_tag() -> str:
    checksum = zlib.crc32(socket.gethostname().encode())
    return f"{checksum:08x}"


def new_process_name() -> str:
    """Make a unique name of 32 characters for a process.

    All names on one host start alike, so that a container's health check can find its
    own worker.
    """
    return _host_tag() + uuid.uuid4().hex[:24]


class Heartbeats:
    """Writes this process's heartbeat, and reads those of the others.

    Attributes
    ----------
    timeout : float
        The seconds of silence after which a process counts as dead.
    """

    def __init__(self, database: Database, process: str, timeout: float) -> None:
        self.timeout = timeout
        self._database = database
        self._process = process
        self._last_beat = -float("inf")
        self._unbroken_since = -float("inf")

    @property
    def alive(self) -> sa.ColumnElement[bool]:
        """The condition that holds for the rows of living processes."""
        return heartbeats.c.seen_at > self._database.now - self.timeout

    @property
    def may_judge_others(self) -> bool:
        """Whether this process may take a silent one for dead.

        After an outage everyone looks dead, so it waits until its own heartbeat has
        been unbroken for a full timeout.
        """
        now = time.monotonic()
        is_beating = now - self._last_beat < self.timeout / 2
        return is_beating and now - self._unbroken_since > self.timeout

    def touch(self, connection: sa.Connection) -> bool:
        """Mark this process as seen now. Give False if it is not listed."""
        update = (
            heartbeats.update()
            .where(heartbeats.c.process == self._process)
            .values(seen_at=self._database.now)
        )
        return bool(connection.execute(update).rowcount)

    def _register(self, connection: sa.Connection, kind: str) -> None:
        """List this process, and forget those that have long been silent."""
        now = self._database.now
        insert = heartbeats.insert().values(
            process=self._process, kind=kind, seen_at=now
        )
        connection.execute(insert)
        is_long_silent = heartbeats.c.seen_at < now - _FORGET_AFTER_SECONDS
        connection.execute(heartbeats.delete().where(is_long_silent))

    def beat(self, kind: str) -> None:
        """Show that this process is alive. `kind` is "api" or "worker"."""
        with self._database.write(durable=False) as connection:
            if not self.touch(connection):
                self._register(connection, kind)
        now = time.monotonic()
        if now - self._last_beat > self.timeout / 2:
            self._unbroken_since = now
        self._last_beat = now

    def leave(self) -> None:
        """Take this process off the list."""
        delete = heartbeats.delete().where(heartbeats.c.process == self._process)
        with self._database.write(durable=False) as connection:
            connection.execute(delete)

    def has_local_worker(self) -> bool:
        """Tell whether a worker on this host is alive."""
        return any(name.startswith(_host_tag()) for name in self.living_workers())

    def living_workers(self) -> set[str]:
        """Give the names of the workers that are alive."""
        is_worker = heartbeats.c.kind == "worker"
        query = sa.select(heartbeats.c.process).where(self.alive, is_worker)
        with self._database.read() as connection:
            return set(connection.scalars(query))
