"""Which processes are alive, by the database's clock."""

import socket
import time
import uuid
import zlib

import sqlalchemy as sa

from protolvq_service.store.database import Database
from protolvq_service.store.tables import heartbeats


def _host_tag() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def new_process_name() -> str:
    """It starts alike on one host, so that a container's health check can find its own worker."""
    return _host_tag() + uuid.uuid4().hex[:24]


class Heartbeats:
    def __init__(self, database: Database, process: str, timeout: float) -> None:
        self._database, self._process, self.timeout = database, process, timeout
        self._last_beat = self._unbroken_since = -float("inf")

    @property
    def alive(self) -> sa.ColumnElement[bool]:
        return heartbeats.c.seen_at > self._database.now - self.timeout

    @property
    def may_judge_others(self) -> bool:
        """After an outage everyone looks dead, so a process waits until its own pulse has lasted a full timeout."""
        now = time.monotonic()
        return (
            now - self._last_beat < self.timeout / 2
            and now - self._unbroken_since > self.timeout
        )

    def touch(self, connection: sa.Connection) -> bool:
        """False if this process is not listed."""
        own = heartbeats.update().where(heartbeats.c.process == self._process)
        return bool(connection.execute(own.values(seen_at=self._database.now)).rowcount)

    def beat(self, kind: str) -> None:
        with self._database.write(durable=False) as connection:
            if not self.touch(connection):
                connection.execute(
                    heartbeats.insert().values(
                        process=self._process, kind=kind, seen_at=self._database.now
                    )
                )
                connection.execute(
                    heartbeats.delete().where(
                        heartbeats.c.seen_at < self._database.now - 3600
                    )
                )
        now = time.monotonic()
        if now - self._last_beat > self.timeout / 2:
            self._unbroken_since = now
        self._last_beat = now

    def leave(self) -> None:
        with self._database.write(durable=False) as connection:
            connection.execute(
                heartbeats.delete().where(heartbeats.c.process == self._process)
            )

    def has_local_worker(self) -> bool:
        return any(name.startswith(_host_tag()) for name in self.living_workers())

    def living_workers(self) -> set[str]:
        with self._database.read() as connection:
            return set(
                connection.scalars(
                    sa.select(heartbeats.c.process).where(
                        self.alive, heartbeats.c.kind == "worker"
                    )
                )
            )
