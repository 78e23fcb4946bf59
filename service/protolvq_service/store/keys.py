"""API keys. They are 256 random bits, so a plain SHA-256 is as hard to reverse as a slow hash would be."""

import hashlib
import re
import secrets
import time
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa
from protolvq.dataset.ids import NAME_PATTERN, NAME_RULE
from protolvq.errors import InvalidInputError, quoted

from protolvq_service.errors import ConflictError, NotFoundError
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.tables import keys, sessions

SESSION_SECONDS = 12 * 3600


class Role(StrEnum):
    PREDICT = "predict"
    TRAIN = "train"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return self is Role.ADMIN or other is Role.PREDICT or self is other


class Key(NamedTuple):
    name: str
    role: Role
    sha256: str
    created_at: float
    revoked_at: float | None


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Key]:
        """Revoked ones too: they keep the service locked, and their names unambiguous in the audit log."""
        with self._database.read() as connection:
            rows = connection.execute(keys.select().order_by(keys.c.created_at))
            return [
                Key(
                    row.name, Role(row.role), row.sha256, row.created_at, row.revoked_at
                )
                for row in rows
            ]

    def create(self, name: str, role: Role, caller: Caller) -> str:
        if not re.fullmatch(NAME_PATTERN, name):
            raise InvalidInputError(f"In a key's name, {NAME_RULE}")
        secret = "plvq_" + secrets.token_hex(32)
        with self._database.write() as connection:
            if connection.execute(keys.select().where(keys.c.name == name)).first():
                raise ConflictError(
                    f"The name {quoted(name)} has been used for a key before. Choose another."
                )
            connection.execute(
                keys.insert().values(
                    name=name,
                    role=role.value,
                    sha256=digest(secret),
                    created_at=time.time(),
                )
            )
            record(
                connection,
                caller.did("create-key", None, detail=f"{name}, role {role}"),
            )
        return secret

    def revoke(self, name: str, caller: Caller) -> None:
        with self._database.write() as connection:
            live = keys.update().where(keys.c.name == name, keys.c.revoked_at.is_(None))
            if not connection.execute(live.values(revoked_at=time.time())).rowcount:
                raise NotFoundError(
                    f"There is no active key called {quoted(name)}. See `protolvq keys list`."
                )
            record(connection, caller.did("revoke-key", None, detail=name))

    def sign_in(self, key: Key, caller: Caller) -> str:
        """Give a token that stands for the key in a browser, which so never stores the key itself."""
        token, now = secrets.token_urlsafe(32), time.time()
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires_at < now))
            connection.execute(
                sessions.insert().values(
                    sha256=digest(token),
                    key_sha256=key.sha256,
                    expires_at=now + SESSION_SECONDS,
                )
            )
            record(connection, caller.did("sign-in", None))
        return token

    def signed_in(self, token: str) -> str:
        """Give the digest of the key that a token stands for, or else nothing."""
        query = sa.select(sessions.c.key_sha256).where(
            sessions.c.sha256 == digest(token), sessions.c.expires_at > time.time()
        )
        with self._database.read() as connection:
            return connection.scalar(query) or ""

    def sign_out(self, token: str) -> None:
        with self._database.write() as connection:
            connection.execute(
                sessions.delete().where(sessions.c.sha256 == digest(token))
            )
