"""Connections to SQLite or PostgreSQL. An outage of either raises the same error."""

import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from protolvq_service.errors import ConfigurationError, UnavailableError
from protolvq_service.settings import Settings
from protolvq_service.store import remnants
from protolvq_service.store.files import make_private

# The key of PostgreSQL's advisory lock: "plvq" in ASCII.
_WRITE_LOCK = 0x70_6C_76_71
_SQLITE_OPTIONS = {"timeout": 8}
_POSTGRES_OPTIONS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    # PgBouncer hands each transaction to another connection, which would not know a
    # prepared statement.
    "prepare_threshold": None,
}
# How long each of these waits for SQLite's lock.
_SCRUB_TIMEOUT_SECONDS = 2
_MIGRATION_TIMEOUT_SECONDS = 30
_REBUILD_TIMEOUT_SECONDS = 30
# The faults that waiting does not mend: from a pattern in the messages of PostgreSQL,
# PgBouncer and SQLite, to the reason that a caller is given.
_LASTING_FAULTS = {
    "authentication failed|no password supplied": "the user name or password is wrong",
    'database ".*" does not exist|no such database': "there is no such database",
    'role ".*" does not exist|no such user|not permitted to log in': (
        "there is no such user"
    ),
    "pg_hba.conf": "the server does not admit this machine",
    "permission denied|must be owner|no schema has been selected": (
        "the user lacks a privilege"
    ),
    "unsupported startup parameter|invalid connection option": (
        "an option in its URL is not supported"
    ),
    "readonly database": "its file is read-only",
    "malformed|not a database": "its file is damaged",
}
_STATEMENT_ERRORS = (exc.IntegrityError, exc.DataError, exc.ProgrammingError)


def _url(settings: Settings) -> sa.URL:
    """Give the database's URL. By default it is an SQLite file in the data folder."""
    if settings.database_url is None:
        path = settings.data_dir.resolve() / "protolvq.db"
        return sa.URL.create("sqlite", database=str(path))
    try:
        url = sa.make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        # Refused below, like any other unknown backend.
        url = sa.URL.create("unreadable")
    backend = url.get_backend_name()
    if backend in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise ConfigurationError(
        "PROTOLVQ_DATABASE_URL must be postgresql://user:password@host/name or "
        "sqlite:///file."
    )


def _lasting_reason(message: str) -> str | None:
    """Name the lasting fault that a database's message tells of, if there is one."""
    for pattern, reason in _LASTING_FAULTS.items():
        if re.search(pattern, message):
            return reason
    return None


def server_message(error: BaseException) -> str:
    """Give the database's own words for an outage.

    They name hosts and users, so they are for the operator alone.
    """
    cause = error.__cause__ or error
    driver_error = getattr(cause, "orig", cause)
    return str(driver_error).partition("\n")[0]


@contextmanager
def translate_outages() -> Iterator[None]:
    """Turn a database's errors into `UnavailableError`, unless a statement is wrong."""
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error) as error:
        driver_error = getattr(error, "orig", error)
        lasting_reason = _lasting_reason(str(driver_error))
        if lasting_reason:
            reason = lasting_reason
        elif isinstance(error, _STATEMENT_ERRORS):
            raise
        elif isinstance(driver_error, sqlite3.Error):
            reason = str(driver_error)
        else:
            reason = "it cannot be reached, or is overloaded"
        is_lasting = lasting_reason is not None
        raise UnavailableError.of("database", reason, is_lasting=is_lasting) from error


@contextmanager
def explain_startup_errors() -> Iterator[None]:
    """Tell whoever starts a process why the database cannot be used."""
    try:
        with translate_outages():
            yield
    except UnavailableError as error:
        message = server_message(error)
        reason = _lasting_reason(message)
        if reason is None:
            raise UnavailableError(f"The database is unavailable: {message}") from None
        if "privilege" in reason:
            remedy = (
                "Make the user the database's owner, or grant it CREATE on the "
                "database and on its schema."
            )
        else:
            remedy = "Check PROTOLVQ_DATABASE_URL."
        raise ConfigurationError(
            f"The database cannot be used: {reason} ({message}). {remedy}"
        ) from None


def _overwrite_deleted_content(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA secure_delete=ON")


def _limit_idle_time(connection: sa.Connection) -> None:
    """Have PostgreSQL end an idle transaction, which frees a frozen process's locks.

    The limit is set for each transaction, as PgBouncer needs.
    """
    if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql(
            "SET LOCAL idle_in_transaction_session_timeout = 15000"
        )


class Database:
    """A pool of connections, and the three ways to use one: read, write and append."""

    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        # The process before this one may have died between an erasure and its scrub.
        self._needs_scrub = True
        defaults = _SQLITE_OPTIONS if self.is_sqlite else _POSTGRES_OPTIONS
        # An option in the URL overrides its default.
        options = {
            name: value
            for name, value in defaults.items()
            if name not in self.url.query
        }
        self.engine = sa.create_engine(
            self.url,
            connect_args=options,
            pool_pre_ping=not self.is_sqlite,
            pool_size=5,
            max_overflow=10,
            pool_timeout=5,
            hide_parameters=True,
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _overwrite_deleted_content)
        else:
            sa.event.listen(self.engine, "begin", _limit_idle_time)

    @property
    def now(self) -> sa.ColumnElement[float]:
        """The database's clock, which all machines share, in seconds since 1970."""
        if self.is_sqlite:
            clock = "(julianday('now') - 2440587.5) * 86400"
        else:
            clock = "extract(epoch from clock_timestamp())"
        return sa.literal_column(f"({clock})", sa.Double)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Give a connection for queries."""
        with translate_outages(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        """Give a transaction that holds the write lock, and commit it afterwards.

        Registry writes are few and short, so one lock orders them all. What is not
        `durable`, such as progress, skips the lock on PostgreSQL and the disk flush on
        SQLite.
        """
        with translate_outages(), self.engine.begin() as connection:
            if self.is_sqlite:
                level = "FULL" if durable else "NORMAL"
                connection.exec_driver_sql(f"PRAGMA synchronous={level}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif durable:
                take_lock = sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK))
                connection.execute(take_lock)
            yield connection

    @contextmanager
    def appending(self) -> Iterator[sa.Connection]:
        """Give a connection on which each statement commits by itself, to the disk."""
        with translate_outages(), self.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA synchronous=FULL")
            yield connection

    def _open_sqlite_file(self, timeout: float) -> closing[sqlite3.Connection]:
        """Give a connection from outside the pool."""
        return closing(sqlite3.connect(str(self.url.database), timeout=timeout))

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows.

        If that fails, `rescrub` finishes it.
        """
        if not self.is_sqlite:
            return
        self._needs_scrub = True
        with (
            suppress(UnavailableError),
            translate_outages(),
            self._open_sqlite_file(_SCRUB_TIMEOUT_SECONDS) as connection,
        ):
            result = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            was_blocked = bool(result[0])
            self._needs_scrub = was_blocked

    def rescrub(self) -> None:
        """Scrub again, if the last time is not known to have succeeded."""
        if self._needs_scrub:
            self.scrub()

    def purge(self, texts: Collection[str]) -> None:
        """Rebuild SQLite's file if it may still hold these deleted texts.

        Writers must wait for that, so it is done only where it is needed.
        """
        if not self.is_sqlite:
            return
        self.scrub()
        if not remnants.may_hold(str(self.url.database), texts):
            return
        with (
            translate_outages(),
            self._open_sqlite_file(_REBUILD_TIMEOUT_SECONDS) as connection,
        ):
            connection.execute("VACUUM")
        self.scrub()

    def _prepare_sqlite_file(self) -> None:
        """Turn on the write-ahead log, and make the files safe for patients' data."""
        with (
            translate_outages(),
            self._open_sqlite_file(_MIGRATION_TIMEOUT_SECONDS) as connection,
        ):
            connection.execute("PRAGMA journal_mode=WAL")
            # The releases before this table left what they deleted in free pages.
            find_table = "SELECT 1 FROM sqlite_master WHERE name = 'log_entries'"
            if not connection.execute(find_table).fetchone():
                connection.execute("VACUUM")
        endings = ("", "-wal", "-shm")
        make_private(Path(f"{self.url.database}{ending}") for ending in endings)

    @explain_startup_errors()
    def migrate(self) -> None:
        """Create the tables, or bring them up to this release."""
        # Imported here, since only a starting process needs it.
        from alembic import command, config, util

        if self.is_sqlite:
            self._prepare_sqlite_file()
        scripts = Path(__file__).with_name("migrations")
        alembic = config.Config()
        alembic.set_main_option("script_location", str(scripts).replace("%", "%%"))
        with self.write() as connection:
            alembic.attributes["connection"] = connection
            try:
                command.upgrade(alembic, "head")
            except util.CommandError as error:
                raise ConfigurationError(
                    f"A newer release wrote this database. Upgrade protolvq. ({error})"
                ) from None
