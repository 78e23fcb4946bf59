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
from protolvq.errors import DamagedModelError, InvalidInputError, listing, quoted
from protolvq.evaluation.report_types import Report
from protolvq.model.bundle import Bundle

from protolvq_service.errors import ConflictError, NotFoundError
from protolvq_service.schemas.replies import ModelInfo, ModelPage, ModelSummary
from protolvq_service.schemas.requests import REF_PATTERN
from protolvq_service.store import folders
from protolvq_service.store.artefacts import Artefact, unpack
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import erase_all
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


class Ref(NamedTuple):
    name: str
    version: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _REF.fullmatch(text)):
            raise InvalidInputError(
                f"model: {quoted(text)} is not a ref. Write name, name:3 or name@alias. In a name, {NAME_RULE}"
            )
        return cls(match[1], None if match[2] is None else int(match[2]), match[3])

    def __str__(self) -> str:
        return self.name + (
            f"@{self.alias}"
            if self.alias
            else ""
            if self.version is None
            else f":{self.version}"
        )


class Version(NamedTuple):
    ref: str
    folder: str
    sha256: str
    is_logged: bool = False


def _row(
    connection: sa.Connection, ref: Ref, *columns: sa.ColumnElement[Any]
) -> sa.Row[*tuple[Any, ...]]:
    query = sa.select(versions.c.name, versions.c.version, *columns).where(
        versions.c.name == ref.name
    )
    if ref.version is not None:
        query = query.where(versions.c.version == ref.version)
    else:
        alias = (aliases.c.name == ref.name) & (
            aliases.c.alias == (ref.alias or "production")
        )
        target: sa.ColumnElement[Any] = (
            sa.select(aliases.c.version).where(alias).scalar_subquery()
        )
        # Without an alias of that name, these two mean the latest version.
        if ref.alias in (None, "latest"):
            target = sa.func.coalesce(target, versions.c.version)
        query = query.where(versions.c.version == target)
    if (
        row := connection.execute(
            query.order_by(versions.c.version.desc()).limit(1)
        ).first()
    ) is None:
        raise NotFoundError(
            f"There is no model {quoted(ref, 140)}. GET /models lists the models and their aliases."
        )
    return row


def _aliases(connection: sa.Connection, name: str, version: int) -> list[str]:
    query = sa.select(aliases.c.alias).where(
        aliases.c.name == name, aliases.c.version == version
    )
    return sorted(connection.scalars(query))


_INFO_COLUMNS = (versions.c.sha256, versions.c.summary, versions.c.created_at)


def _info(connection: sa.Connection, row: sa.Row[*tuple[Any, ...]]) -> ModelInfo:
    return ModelInfo(
        model=f"{row.name}:{row.version}",
        name=row.name,
        version=row.version,
        aliases=_aliases(connection, row.name, row.version),
        sha256=row.sha256,
        created_at=row.created_at,
        **orjson.loads(row.summary),
    )


class Question(NamedTuple):
    """What a model is asked. Callers of a name count on its versions agreeing in this."""

    input: str
    classes: list[str]
    positive_class: str | None

    @classmethod
    def of(cls, summary: ModelSummary) -> Self:
        return cls(summary.input, summary.classes, summary.positive_class)

    def __str__(self) -> str:
        positive = (
            ""
            if self.positive_class is None
            else f", with {quoted(self.positive_class)} positive"
        )
        return (
            f"takes {self.input} and has the classes {listing(self.classes)}{positive}"
        )


def check_question(connection: sa.Connection, name: str, question: Question) -> None:
    """Refuse a version that answers another question than the name's latest."""
    query = sa.select(versions.c.version, versions.c.summary).where(
        versions.c.name == name
    )
    row = connection.execute(query.order_by(versions.c.version.desc()).limit(1)).first()
    if (
        row
        and (latest := Question.of(ModelSummary.model_validate_json(row.summary)))
        != question
    ):
        raise ConflictError(
            f"redefine: {name}:{row.version} {latest}, but this model {question}. Choose another name, or set "
            "redefine (--redefine) if the name's callers expect the change."
        )


def add_version(
    connection: sa.Connection,
    name: str,
    folder: str,
    artefact: Artefact,
    *,
    redefine: bool,
) -> str:
    """Publishes a staged artefact under the name's next number, and returns its pinned ref."""
    if not redefine:
        check_question(connection, name, Question.of(artefact.summary))
    folders.keep(connection, folder)
    counted = (
        names.update()
        .where(names.c.name == name)
        .values(last_version=names.c.last_version + 1)
    )
    if not connection.execute(counted).rowcount:
        connection.execute(names.insert().values(name=name, last_version=1))
    version = connection.scalar(
        sa.select(names.c.last_version).where(names.c.name == name)
    )
    connection.execute(
        versions.insert().values(
            name=name,
            version=version,
            folder=folder,
            sha256=artefact.sha256,
            summary=artefact.summary.model_dump_json(),
            report=artefact.report,
            created_at=time.time(),
        )
    )
    return f"{name}:{version}"


def _announce_move(
    connection: sa.Connection, name: str, alias: str, old: int | None, new: int | None
) -> None:
    if old != new:
        refs = {"model": new and f"{name}:{new}", "previous": old and f"{name}:{old}"}
        announce(
            connection,
            "alias.moved",
            {"name": name, "alias": alias, "version": new} | refs,
        )


class Registry:
    def __init__(
        self, database: Database, storage: Storage, loose: folders.Folders
    ) -> None:
        self._database, self._storage, self._folders = database, storage, loose

    @contextmanager
    def staged(self, artefact: Artefact) -> Iterator[str]:
        """Each attempt writes a folder of its own, which is deleted unless `add_version` takes it."""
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
        with self.staged(artefact) as folder, self._database.write() as connection:
            ref = add_version(connection, name, folder, artefact, redefine=redefine)
            record(connection, caller.did(action, ref))
            return _info(connection, _row(connection, Ref.parse(ref), *_INFO_COLUMNS))

    def resolve(self, ref: Ref) -> Version:
        is_logged = (
            sa.exists()
            .where(logs.c.name == ref.name, logs.c.enabled)
            .label("is_logged")
        )
        with self._database.read() as connection:
            row = _row(connection, ref, versions.c.folder, versions.c.sha256, is_logged)
        return Version(
            f"{row.name}:{row.version}", row.folder, row.sha256, bool(row.is_logged)
        )

    def check_question(self, name: str, question: Question) -> None:
        with self._database.read() as connection:
            check_question(connection, name, question)

    def version_numbers(self, name: str) -> list[int]:
        """All of a name's versions, oldest first."""
        query = (
            sa.select(versions.c.version)
            .where(versions.c.name == name)
            .order_by(versions.c.version)
        )
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def load(self, version: Version) -> tuple[Bundle, int]:
        """The model, and the size of its file. Raises NotFoundError if the version has been deleted since."""
        try:
            content = self._storage.get(f"{version.folder}/{_FILE}")
        except NotFoundError:
            # It may have been deleted a moment ago, which is not damage.
            self.resolve(Ref.parse(version.ref))
            raise DamagedModelError(
                f"The stored file of {version.ref} is missing. Restore it from a backup."
            ) from None
        return unpack(content, version.sha256, version.ref), len(content)

    def info(self, ref: Ref) -> ModelInfo:
        with self._database.read() as connection:
            return _info(connection, _row(connection, ref, *_INFO_COLUMNS))

    def report(self, ref: Ref) -> Report | None:
        with self._database.read() as connection:
            row = _row(connection, ref, versions.c.report)
        if row.report is None:
            return None
        return Report.model_validate_json(row.report).model_copy(
            update={"model": f"{row.name}:{row.version}"}
        )

    def page(self, limit: int, offset: int, name: str | None = None) -> ModelPage:
        """Newest first."""
        matches = sa.true() if name is None else versions.c.name == name
        query = sa.select(versions.c.name, versions.c.version, *_INFO_COLUMNS).where(
            matches
        )
        query = query.order_by(
            versions.c.created_at.desc(), versions.c.name, versions.c.version.desc()
        )
        with self._database.read() as connection:
            total = connection.execute(
                sa.select(sa.func.count()).select_from(versions).where(matches)
            ).scalar_one()
            models = [
                _info(connection, row)
                for row in connection.execute(query.limit(limit).offset(offset)).all()
            ]
        return ModelPage(models=models, total=total, limit=limit, offset=offset)

    def set_alias(self, name: str, alias: str, version: int, caller: Caller) -> None:
        with self._database.write() as connection:
            _row(connection, Ref(name, version))
            old = (
                aliases.delete()
                .where(aliases.c.name == name, aliases.c.alias == alias)
                .returning(aliases.c.version)
            )
            _announce_move(connection, name, alias, connection.scalar(old), version)
            connection.execute(
                aliases.insert().values(name=name, alias=alias, version=version)
            )
            record(
                connection,
                caller.did("promote", f"{name}:{version}", detail=f"alias {alias}"),
            )

    def delete_alias(self, name: str, alias: str, caller: Caller) -> None:
        with self._database.write() as connection:
            row = _row(connection, Ref(name, alias=alias))
            if not connection.execute(
                aliases.delete().where(aliases.c.name == name, aliases.c.alias == alias)
            ).rowcount:
                raise NotFoundError(f"{name} has no stored alias {quoted(alias)}.")
            _announce_move(connection, name, alias, row.version, None)
            record(
                connection,
                caller.did(
                    "delete-alias", f"{name}:{row.version}", detail=f"alias {alias}"
                ),
            )

    def delete(self, ref: Ref, caller: Caller) -> None:
        if ref.version is None:
            raise InvalidInputError(
                f"model: only a pinned version can be deleted. Write it as {ref.name}:VERSION."
            )
        with self._database.write() as connection:
            row = _row(connection, ref, versions.c.folder)
            if pointing := _aliases(connection, ref.name, ref.version):
                raise ConflictError(
                    f"The alias {', '.join(pointing)} points to {ref}. Move or delete the alias first."
                )
            connection.execute(
                versions.delete().where(
                    versions.c.name == ref.name, versions.c.version == ref.version
                )
            )
            saved = (evaluations.c.name == ref.name) & (
                evaluations.c.version == ref.version
            )
            connection.execute(evaluations.delete().where(saved))
            # Its job repeats the names of its sites, classes and columns.
            connection.execute(
                jobs.update()
                .where(jobs.c.model == str(ref))
                .values(warnings=[], reading=None)
            )
            folders.release(connection, row.folder)
            record(connection, caller.did("delete", str(ref)))
        erase_all(
            self._database,
            (entries.c.name == ref.name) & (entries.c.version == ref.version),
        )
        self._database.scrub()
        self._folders.sweep()
