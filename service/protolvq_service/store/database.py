"""Connections to SQLite or PostgreSQL. Outages surface as one error, whichever it is."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from protolvq_service.errors import ConfigurationError, UnavailableError
from protolvq_service.settings import Settings
from protolvq_service.store.files import make_private

_WRITE_LOCK = 0x70_6C_76_71
_POSTGRES_OPTIONS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    # PgBouncer hands each transaction to another connection, which would not know a prepared statement.
    "prepare_threshold": None,
}
# What waiting does not mend, by the words of PostgreSQL, PgBouncer and SQLite.
_LASTING = {
    "authentication failed|no password supplied": "the user name or password is wrong",
    'database ".*" does not exist|no such database': "there is no such database",
    'role ".*" does not exist|no such user|not permitted to log in': "there is no such user",
    "pg_hba.conf": "the server does not admit this machine",
    "permission denied|must be owner|no schema has been selected": "the user lacks a privilege",
    "unsupported startup parameter|invalid connection option": "an option in its URL is not supported",
    "readonly database": "its file is read-only",
    "malformed|not a database": "its file is damaged",
}


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create(
            "sqlite", database=str(settings.data_dir.resolve() / "protolvq.db")
        )
    try:
        url = sa.make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (
        None,
        "",
        ":memory:",
    ):
        return url
    raise ConfigurationError(
        "PROTOLVQ_DATABASE_URL must be postgresql://user:password@host/name or sqlite:///file."
    )


def _lasting_reason(message: str) -> str | None:
    return next(
        (reason for words, reason in _LASTING.items() if re.search(words, message)),
        None,
    )


def server_message(error: BaseException) -> str:
    """Give the database's own words for an outage. They name hosts and users, so they are for the operator alone."""
    cause = error.__cause__ or error
    return str(getattr(cause, "orig", cause)).partition("\n")[0]


@contextmanager
def outages() -> Iterator[None]:
    """Turn what is no fault of a statement into `UnavailableError`."""
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        lasting = _lasting_reason(str(cause))
        if not lasting and isinstance(
            error, exc.IntegrityError | exc.DataError | exc.ProgrammingError
        ):
            raise
        passing = (
            str(cause)
            if isinstance(cause, sqlite3.Error)
            else "it cannot be reached, or is overloaded"
        )
        raise UnavailableError.of(
            "database", lasting or passing, is_lasting=bool(lasting)
        ) from error


@contextmanager
def starting() -> Iterator[None]:
    """Tell whoever starts a process why the database cannot be used."""
    try:
        with outages():
            yield
    except UnavailableError as error:
        message = server_message(error)
        if (reason := _lasting_reason(message)) is None:
            raise UnavailableError(f"The database is unavailable: {message}") from None
        remedy = (
            "Make the user the database's owner, or grant it CREATE on the database and on its schema."
            if "privilege" in reason
            else "Check PROTOLVQ_DATABASE_URL."
        )
        raise ConfigurationError(
            f"The database cannot be used: {reason} ({message}). {remedy}"
        ) from None


def _limit_idleness(connection: sa.Connection) -> None:
    """A frozen process must not hold its locks for good. Set for each transaction, as PgBouncer needs."""
    if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql(
            "SET LOCAL idle_in_transaction_session_timeout = 15000"
        )


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._is_unscrubbed = False
        defaults = {"timeout": 8} if self.is_sqlite else _POSTGRES_OPTIONS
        self.engine = sa.create_engine(
            self.url,
            connect_args={
                name: value
                for name, value in defaults.items()
                if name not in self.url.query
            },
            pool_pre_ping=not self.is_sqlite,
            pool_size=5,
            max_overflow=10,
            pool_timeout=5,
            hide_parameters=True,
        )
        if self.is_sqlite:
            sa.event.listen(
                self.engine,
                "connect",
                lambda link, _: link.execute("PRAGMA secure_delete=ON"),
            )
        else:
            sa.event.listen(self.engine, "begin", _limit_idleness)

    @property
    def now(self) -> sa.ColumnElement[float]:
        """The database's clock, which all machines share."""
        clock = (
            "(julianday('now') - 2440587.5) * 86400"
            if self.is_sqlite
            else "extract(epoch from clock_timestamp())"
        )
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
                connection.exec_driver_sql(
                    f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}"
                )
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif durable:
                connection.execute(
                    sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK))
                )
            yield connection

    @contextmanager
    def appending(self) -> Iterator[sa.Connection]:
        """A connection on which each statement commits by itself. It is not durable, in the sense of `write`."""
        with outages(), self.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA synchronous=NORMAL")
            yield connection

    def scrub(self) -> None:
        """After a deletion, empty SQLite's write-ahead log, which still holds the old pages. `rescrub` finishes it."""
        if self.is_sqlite:
            self._is_unscrubbed = True
            with (
                suppress(UnavailableError),
                outages(),
                closing(sqlite3.connect(str(self.url.database), 2)) as link,
            ):
                self._is_unscrubbed = bool(
                    link.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                )

    def rescrub(self) -> None:
        """Try again where a long reader was in the way."""
        if self._is_unscrubbed:
            self.scrub()

    @starting()
    def migrate(self) -> None:
        # Imported here, since only a starting process needs it.
        from alembic import command, config, util

        if self.is_sqlite:
            with (
                outages(),
                closing(
                    sqlite3.connect(str(self.url.database), timeout=30)
                ) as connection,
            ):
                connection.execute("PRAGMA journal_mode=WAL")
                # Earlier releases left what they deleted in the file's free pages.
                if not connection.execute(
                    "SELECT 1 FROM sqlite_master WHERE name = 'log_entries'"
                ).fetchone():
                    connection.execute("VACUUM")
            make_private(
                Path(f"{self.url.database}{ending}") for ending in ("", "-wal", "-shm")
            )
        alembic = config.Config()
        alembic.set_main_option(
            "script_location",
            str(Path(__file__).with_name("migrations")).replace("%", "%%"),
        )
        with self.write() as alembic.attributes["connection"]:
            try:
                command.upgrade(alembic, "head")
            except util.CommandError as error:
                raise ConfigurationError(
                    f"A newer release wrote this database. Upgrade protolvq. ({error})"
                ) from None
