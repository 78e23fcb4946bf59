"""Model names, their immutable versions, and aliases."""

import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import orjson
import sqlalchemy as sa
from protolvq.dataset.ids import NAME_RULE
from protolvq.errors import DamagedModelError, InvalidInputError, quoted
from protolvq.evaluation.report_types import Report
from protolvq.model.bundle import Bundle

from protolvq_service.errors import ConflictError, NotFoundError
from protolvq_service.schemas.replies import ModelInfo, ModelPage
from protolvq_service.schemas.requests import REF_PATTERN
from protolvq_service.store import folders
from protolvq_service.store.artefacts import Artefact, unpack
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import erase_all
from protolvq_service.store.questions import Question, check_question
from protolvq_service.store.storage import Storage
from protolvq_service.store.tables import (
    aliases,
    entries,
    evaluations,
    jobs,
    logs,
    names,
    versions,
)
from protolvq_service.store.webhooks import announce

_FILE = "model.joblib"
_REF = re.compile(REF_PATTERN)
# A message quotes this much of a ref, which is enough for any name with any alias.
_MOST_QUOTED = 140
# What `_info` needs of a version, besides its name and number.
_INFO_COLUMNS = (versions.c.sha256, versions.c.summary, versions.c.created_at)


class Ref(NamedTuple):
    """A reference to a model: `name`, `name:3` or `name@alias`.

    One with a version is called pinned.
    """

    name: str
    version: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a ref, or refuse it."""
        match = _REF.fullmatch(text)
        if not match:
            raise InvalidInputError(
                f"model: {quoted(text)} is not a ref. "
                f"Write name, name:3 or name@alias. In a name, {NAME_RULE}"
            )
        version = None if match[2] is None else int(match[2])
        return cls(name=match[1], version=version, alias=match[3])

    def __str__(self) -> str:
        if self.alias:
            return f"{self.name}@{self.alias}"
        if self.version is not None:
            return f"{self.name}:{self.version}"
        return self.name


class Version(NamedTuple):
    """What a ref resolves to: its pinned form, and where the model's file is."""

    ref: str
    folder: str
    sha256: str
    is_logged: bool = False


def _is_meant_by(ref: Ref) -> sa.ColumnElement[bool]:
    """Give the condition on a version's number. The highest that meets it is meant."""
    if ref.version is not None:
        return versions.c.version == ref.version
    has_name = aliases.c.name == ref.name
    has_alias = aliases.c.alias == (ref.alias or "production")
    aliased = sa.select(aliases.c.version).where(has_name & has_alias).scalar_subquery()
    # Without an alias of that name, these two mean the latest version.
    if ref.alias in (None, "latest"):
        return versions.c.version == sa.func.coalesce(aliased, versions.c.version)
    return versions.c.version == aliased


def _find_row(
    connection: sa.Connection, ref: Ref, *columns: sa.ColumnElement[Any]
) -> sa.Row[*tuple[Any, ...]]:
    """Give the name, the number and these columns of the version that a ref means."""
    query = (
        sa.select(versions.c.name, versions.c.version, *columns)
        .where(versions.c.name == ref.name, _is_meant_by(ref))
        .order_by(versions.c.version.desc())
        .limit(1)
    )
    row = connection.execute(query).first()
    if row is None:
        raise NotFoundError(
            f"There is no model {quoted(ref, _MOST_QUOTED)}. "
            "GET /models lists the models and their aliases."
        )
    return row


def _aliases_of(connection: sa.Connection, name: str, version: int) -> list[str]:
    query = sa.select(aliases.c.alias).where(
        aliases.c.name == name, aliases.c.version == version
    )
    return sorted(connection.scalars(query))


def _info(connection: sa.Connection, row: sa.Row[*tuple[Any, ...]]) -> ModelInfo:
    return ModelInfo(
        model=f"{row.name}:{row.version}",
        name=row.name,
        version=row.version,
        aliases=_aliases_of(connection, row.name, row.version),
        sha256=row.sha256,
        created_at=row.created_at,
        **orjson.loads(row.summary),
    )


def _take_next_number(connection: sa.Connection, name: str) -> int:
    """Advance a name's counter of versions, and give its new value."""
    has_name = names.c.name == name
    advance = (
        names.update().where(has_name).values(last_version=names.c.last_version + 1)
    )
    if not connection.execute(advance).rowcount:
        connection.execute(names.insert().values(name=name, last_version=1))
    query = sa.select(names.c.last_version).where(has_name)
    number: int = connection.execute(query).scalar_one()
    return number


def add_version(
    connection: sa.Connection,
    name: str,
    folder: str,
    artefact: Artefact,
    *,
    redefine: bool,
) -> str:
    """Publish a staged artefact as a name's next version, and give its pinned ref."""
    if not redefine:
        check_question(connection, name, Question.of(artefact.summary))
    folders.keep(connection, folder)
    version = _take_next_number(connection, name)
    insert = versions.insert().values(
        name=name,
        version=version,
        folder=folder,
        sha256=artefact.sha256,
        summary=artefact.summary.model_dump_json(),
        report=artefact.report,
        created_at=time.time(),
    )
    connection.execute(insert)
    return f"{name}:{version}"


def _announce_move(
    connection: sa.Connection, name: str, alias: str, old: int | None, new: int | None
) -> None:
    """Queue the event that an alias has moved. None stands for no version."""
    if old == new:
        return
    data = {
        "name": name,
        "alias": alias,
        "version": new,
        "model": None if new is None else f"{name}:{new}",
        "previous": None if old is None else f"{name}:{old}",
    }
    announce(connection, "alias.moved", data)


def _is_of_version(table: sa.Table, pinned: Ref) -> sa.ColumnElement[bool]:
    return (table.c.name == pinned.name) & (table.c.version == pinned.version)


class Registry:
    """All versions of all models: their rows in the database, and their files."""

    def __init__(
        self, database: Database, storage: Storage, loose: folders.Folders
    ) -> None:
        self._database = database
        self._storage = storage
        self._folders = loose

    @contextmanager
    def staged(self, artefact: Artefact) -> Iterator[str]:
        """Write an artefact to a new folder, and give that folder.

        It is deleted afterwards, unless `add_version` has taken it.
        """
        folder = f"models/{uuid.uuid4().hex}"
        try:
            self._folders.begin(folder)
            self._storage.put(f"{folder}/{_FILE}", artefact.content)
            yield folder
        finally:
            self._folders.finish(folder)

    def publish(
        self,
        name: str,
        artefact: Artefact,
        caller: Caller,
        action: str,
        *,
        redefine: bool = False,
    ) -> ModelInfo:
        """Store an artefact as a name's next version. `action` is for the audit log."""
        with self.staged(artefact) as folder, self._database.write() as connection:
            ref = add_version(connection, name, folder, artefact, redefine=redefine)
            record(connection, caller.event(action, ref))
            row = _find_row(connection, Ref.parse(ref), *_INFO_COLUMNS)
            return _info(connection, row)

    def resolve(self, ref: Ref) -> Version:
        """Give the version that a ref means now."""
        log_is_on = sa.exists().where(logs.c.name == ref.name, logs.c.enabled)
        columns = (versions.c.folder, versions.c.sha256, log_is_on.label("is_logged"))
        with self._database.read() as connection:
            row = _find_row(connection, ref, *columns)
        pinned = f"{row.name}:{row.version}"
        return Version(pinned, row.folder, row.sha256, bool(row.is_logged))

    def check_question(self, name: str, question: Question) -> None:
        """Refuse a question that differs from that of the name's latest version."""
        with self._database.read() as connection:
            check_question(connection, name, question)

    def version_numbers(self, name: str) -> list[int]:
        """List a name's versions, oldest first."""
        query = (
            sa.select(versions.c.version)
            .where(versions.c.name == name)
            .order_by(versions.c.version)
        )
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def load(self, version: Version) -> tuple[Bundle, int]:
        """Give a version's model, and the size of its file.

        Raises `NotFoundError` if the version has been deleted since it was resolved.
        """
        try:
            content = self._storage.get(f"{version.folder}/{_FILE}")
        except NotFoundError:
            # It may have been deleted a moment ago, which is not damage.
            self.resolve(Ref.parse(version.ref))
            raise DamagedModelError(
                f"The stored file of {version.ref} is missing. "
                "Restore it from a backup."
            ) from None
        return unpack(content, version.sha256, version.ref), len(content)

    def info(self, ref: Ref) -> ModelInfo:
        """Describe a version, without loading it."""
        with self._database.read() as connection:
            row = _find_row(connection, ref, *_INFO_COLUMNS)
            return _info(connection, row)

    def report(self, ref: Ref) -> Report | None:
        """Give a version's validation report, if it has one."""
        with self._database.read() as connection:
            row = _find_row(connection, ref, versions.c.report)
        if row.report is None:
            return None
        report = Report.model_validate_json(row.report)
        return report.model_copy(update={"model": f"{row.name}:{row.version}"})

    def page(self, limit: int, offset: int, name: str | None = None) -> ModelPage:
        """List the versions of one name or of all, newest first."""
        matches = sa.true() if name is None else versions.c.name == name
        count = sa.select(sa.func.count()).select_from(versions).where(matches)
        query = (
            sa.select(versions.c.name, versions.c.version, *_INFO_COLUMNS)
            .where(matches)
            .order_by(
                versions.c.created_at.desc(), versions.c.name, versions.c.version.desc()
            )
            .limit(limit)
            .offset(offset)
        )
        with self._database.read() as connection:
            total = connection.execute(count).scalar_one()
            rows = connection.execute(query).all()
            models = [_info(connection, row) for row in rows]
        return ModelPage(models=models, total=total, limit=limit, offset=offset)

    def set_alias(self, name: str, alias: str, version: int, caller: Caller) -> None:
        """Point an alias at a version."""
        delete_old = (
            aliases.delete()
            .where(aliases.c.name == name, aliases.c.alias == alias)
            .returning(aliases.c.version)
        )
        insert_new = aliases.insert().values(name=name, alias=alias, version=version)
        with self._database.write() as connection:
            # This refuses a version that does not exist.
            _find_row(connection, Ref(name, version))
            previous = connection.scalar(delete_old)
            _announce_move(connection, name, alias, old=previous, new=version)
            connection.execute(insert_new)
            ref = f"{name}:{version}"
            record(connection, caller.event("promote", ref, detail=f"alias {alias}"))

    def delete_alias(self, name: str, alias: str, caller: Caller) -> None:
        """Remove an alias. Its version stays."""
        delete = aliases.delete().where(
            aliases.c.name == name, aliases.c.alias == alias
        )
        with self._database.write() as connection:
            row = _find_row(connection, Ref(name, alias=alias))
            if not connection.execute(delete).rowcount:
                raise NotFoundError(f"{name} has no stored alias {quoted(alias)}.")
            _announce_move(connection, name, alias, old=row.version, new=None)
            ref = f"{name}:{row.version}"
            event = caller.event("delete-alias", ref, detail=f"alias {alias}")
            record(connection, event)

    def delete(self, ref: Ref, caller: Caller) -> None:
        """Delete a pinned version, with its file, evaluations and log entries."""
        if ref.version is None:
            raise InvalidInputError(
                "model: only a pinned version can be deleted. "
                f"Write it as {ref.name}:VERSION."
            )
        # Its job repeats the names of its sites, classes and columns.
        clear_jobs = (
            jobs.update()
            .where(jobs.c.model == str(ref))
            .values(warnings=[], reading=None)
        )
        with self._database.write() as connection:
            row = _find_row(connection, ref, versions.c.folder)
            its_aliases = _aliases_of(connection, ref.name, ref.version)
            if its_aliases:
                raise ConflictError(
                    f"The alias {', '.join(its_aliases)} points to {ref}. "
                    "Move or delete the alias first."
                )
            for table in (versions, evaluations):
                connection.execute(table.delete().where(_is_of_version(table, ref)))
            connection.execute(clear_jobs)
            folders.release(connection, row.folder)
            record(connection, caller.event("delete", str(ref)))
        erase_all(self._database, _is_of_version(entries, ref))
        self._database.scrub()
        self._folders.sweep()
