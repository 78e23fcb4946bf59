"""Writing and erasing the entries of the prediction log, within a caller's transaction."""

import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa
from protolvq.answering.reply import Plain

from protolvq_service.store.database import Database
from protolvq_service.store.tables import entries, outcomes

_AT_ONCE = 5000
# An explanation and a reason's detail quote the sample, so neither is kept.
_KEPT = (
    "label",
    "score",
    "scores",
    "responsibilities",
    "confidence",
    "nearest_prototype",
    "prediction_set",
)


class Entry(NamedTuple):
    """One answer. `bins` are the bytes that drift is judged from."""

    name: str
    version: int
    time: float
    request_id: str
    batch: str | None
    object_id: str | None
    reason: str | None
    answer: bytes
    bins: bytes


def as_entries(
    ref: str,
    answers: Sequence[Plain],
    bins: np.ndarray,
    request_id: str,
    *,
    has_ids: bool,
    batch: str | None = None,
) -> list[Entry]:
    """Without `has_ids` the answers' ids are positions, which would join to some other patient's outcome."""
    (name, version), now = ref.split(":"), time.time()
    return [
        Entry(
            name, int(version), now, request_id, batch, storable(each["id"]) if has_ids else None, each["reason"],
            orjson.dumps({field: each[field] for field in _KEPT if field in each}), row.tobytes(),
        )
        for each, row in zip(answers, bins, strict=True)
    ]  # fmt: skip


def storable(object_id: str) -> str:
    """PostgreSQL's text cannot hold the character 0."""
    return object_id.replace("\0", "\u2400")


@cache
def _insert(dialect: sa.Dialect) -> tuple[str, bool]:
    """Compiled once, since every logged prediction runs it."""
    statement = (
        entries.insert().inline().compile(dialect=dialect, column_keys=Entry._fields)
    )
    return str(statement), bool(statement.positional)


def insert(connection: sa.Connection, new: Sequence[Entry]) -> None:
    """Add entries."""
    if new:
        text, by_position = _insert(connection.dialect)
        connection.exec_driver_sql(
            text, [tuple(each) if by_position else each._asdict() for each in new]
        )


def _erase(connection: sa.Connection, which: sa.ColumnElement[bool], most: int) -> int:
    """Delete up to `most` of these entries, and the outcomes that are then about nothing. Gives their number."""
    some = entries.c.id.in_(
        sa.select(entries.c.id).where(which).limit(most).scalar_subquery()
    )
    ids = connection.scalars(
        entries.delete().where(some).returning(entries.c.object_id)
    ).all()
    remains = sa.exists().where(
        entries.c.object_id == outcomes.c.object_id, entries.c.name == outcomes.c.name
    )
    if named := set(ids) - {None}:
        connection.execute(
            outcomes.delete().where(outcomes.c.object_id.in_(named), ~remains)
        )
    return len(ids)


def erase_all(database: Database, which: sa.ColumnElement[bool]) -> int:
    """Delete these entries for good, in transactions short enough for predictions to pass between them."""
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().where(which))):
            return 0
    total, count = 0, _AT_ONCE
    while count == _AT_ONCE:
        with database.write(durable=False) as connection:
            total += (count := _erase(connection, which, _AT_ONCE))
        # SQLite's waiting writers poll, and would never find the lock free.
        time.sleep(0.02 * (count == _AT_ONCE))
    database.scrub()
    return total
