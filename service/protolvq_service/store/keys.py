"""API keys, and the sessions of browsers that signed in with one.

A key is 256 random bits, so a plain SHA-256 is as hard to reverse as a slow hash.
"""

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
_SECRET_BYTES = 32


class Role(StrEnum):
    """What a key may do. Each role includes those listed before it."""

    PREDICT = "predict"
    TRAIN = "train"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        """Tell whether this role may do all that the other may."""
        return self is Role.ADMIN or other is Role.PREDICT or self is other


class Key(NamedTuple):
    """An API key as it is stored: with its secret's digest, and never the secret."""

    name: str
    role: Role
    sha256: str
    created_at: float
    revoked_at: float | None


def digest(secret: str) -> str:
    """Give the SHA-256 under which a secret is stored."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Keys:
    """All keys and sessions."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Key]:
        """List the keys, oldest first.

        Revoked ones are among them: they keep the service locked, and their names
        unambiguous in the audit log.
        """
        with self._database.read() as connection:
            rows = connection.execute(keys.select().order_by(keys.c.created_at))
            return [
                Key(
                    name=row.name,
                    role=Role(row.role),
                    sha256=row.sha256,
                    created_at=row.created_at,
                    revoked_at=row.revoked_at,
                )
                for row in rows
            ]

    def create(self, name: str, role: Role, caller: Caller) -> str:
        """Add a key, and give its secret."""
        if not re.fullmatch(NAME_PATTERN, name):
            raise InvalidInputError(f"In a key's name, {NAME_RULE}")
        secret = "plvq_" + secrets.token_hex(_SECRET_BYTES)
        same_name = keys.select().where(keys.c.name == name)
        with self._database.write() as connection:
            if connection.execute(same_name).first():
                raise ConflictError(
                    f"The name {quoted(name)} has been used for a key before. "
                    "Choose another."
                )
            insert = keys.insert().values(
                name=name,
                role=role.value,
                sha256=digest(secret),
                created_at=time.time(),
            )
            connection.execute(insert)
            detail = f"{name}, role {role}"
            record(connection, caller.event("create-key", None, detail=detail))
        return secret

    def revoke(self, name: str, caller: Caller) -> None:
        """Stop a key from working, for good."""
        with self._database.write() as connection:
            revoke = (
                keys.update()
                .where(keys.c.name == name, keys.c.revoked_at.is_(None))
                .values(revoked_at=time.time())
            )
            if not connection.execute(revoke).rowcount:
                raise NotFoundError(
                    f"There is no active key called {quoted(name)}. "
                    "See `protolvq keys list`."
                )
            record(connection, caller.event("revoke-key", None, detail=name))

    def sign_in(self, key: Key, caller: Caller) -> str:
        """Start a session, and give its token.

        The token stands for the key, so that a browser never stores the key itself.
        """
        token = secrets.token_urlsafe(_SECRET_BYTES)
        now = time.time()
        insert = sessions.insert().values(
            sha256=digest(token),
            key_sha256=key.sha256,
            expires_at=now + SESSION_SECONDS,
        )
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires_at < now))
            connection.execute(insert)
            record(connection, caller.event("sign-in", None))
        return token

    def digest_of_session(self, token: str) -> str:
        """Give the digest of the key that a token stands for, or an empty string."""
        query = sa.select(sessions.c.key_sha256).where(
            sessions.c.sha256 == digest(token), sessions.c.expires_at > time.time()
        )
        with self._database.read() as connection:
            return connection.scalar(query) or ""

    def sign_out(self, token: str) -> None:
        """End a session."""
        with self._database.write() as connection:
            is_session = sessions.c.sha256 == digest(token)
            connection.execute(sessions.delete().where(is_session))
