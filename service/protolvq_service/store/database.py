"""Connections to SQLite or PostgreSQL. Outages surface as one error, whichever it is."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from protolvq_service.errors import ConfigurationError, UnavailableError
from protolvq_service.settings import Settings

_WRITE_LOCK = 0x70_6C_76_71
_POSTGRES_OPTIONS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    # A frozen process must not hold the write lock for good.
    "options": "-c idle_in_transaction_session_timeout=15000",
}


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "protolvq.db"))
    try:
        url = sa.make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise ConfigurationError("PROTOLVQ_DATABASE_URL must be postgresql://user:password@host/name or sqlite:///file.")


@contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except (
        exc.OperationalError,
        exc.InterfaceError,
        exc.InternalError,
        exc.TimeoutError,
        sqlite3.Error,
    ) as error:
        cause = getattr(error, "orig", error)
        # PostgreSQL's own messages name hosts and users, which a client has no need of.
        reason = str(cause) if isinstance(cause, sqlite3.Error) else type(cause).__name__
        raise UnavailableError(f"The database is unavailable ({reason}). Try again shortly.") from error


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        options = {"timeout": 8} if self.is_sqlite else _POSTGRES_OPTIONS
        self.engine = sa.create_engine(
            self.url,
            connect_args=options,
            pool_pre_ping=not self.is_sqlite,
            pool_timeout=5,
            hide_parameters=True,
        )

    @property
    def now(self) -> sa.ColumnElement[Any]:
        """The database's clock, which all machines share."""
        clock = "(julianday('now') - 2440587.5) * 86400" if self.is_sqlite else "extract(epoch from clock_timestamp())"
        return sa.literal_column(f"({clock})", sa.Double)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with outages(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        """Registry writes are few and short, so one lock orders them all.

        What is not `durable`, such as progress, skips the lock on PostgreSQL and the disk flush on SQLite.
        """
        with outages(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif durable:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK)))
            yield connection

    def migrate(self) -> None:
        # Imported here, since only a starting process needs it.
        from alembic import command, config, util

        if self.is_sqlite:
            with outages(), closing(sqlite3.connect(str(self.url.database), timeout=30)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
        alembic = config.Config()
        alembic.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.write() as alembic.attributes["connection"]:
            try:
                command.upgrade(alembic, "head")
            except util.CommandError as error:
                raise ConfigurationError(f"A newer release wrote this database. Upgrade protolvq. ({error})") from None
