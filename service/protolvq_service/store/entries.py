"""Making, inserting and erasing the entries of the prediction log."""

import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import orjson
import sqlalchemy as sa
from protolvq.answering.reply import Plain
from protolvq.answering.traces import Trace

from protolvq_service.store.database import Database
from protolvq_service.store.tables import entries, outcomes

_MOST_ERASED_AT_ONCE = 5000
# SQLite's waiting writers poll, and without a pause would never find the lock free.
SECONDS_BETWEEN_WRITES = 0.02
# An explanation and a reason's detail quote the sample, so neither is kept.
_KEPT_FIELDS = (
    "label",
    "score",
    "scores",
    "responsibilities",
    "confidence",
    "nearest_prototype",
    "prediction_set",
)


class Entry(NamedTuple):
    """One logged answer. The fields are the table's columns, in its order.

    Attributes
    ----------
    batch : str or None
        The id of the job, if a batch gave the answer.
    reason : str or None
        Why the object was left unclassified.
    answer : bytes
        The answer's kept fields, as JSON.
    bins, sample_mark, seen, is_counted
        The object's `Trace`.
    """

    name: str
    version: int
    time: float
    request_id: str
    batch: str | None
    object_id: str | None
    reason: str | None
    answer: bytes
    bins: bytes
    sample_mark: int | None
    seen: int | None
    is_counted: bool | None


def as_entries(
    ref: str,
    answers: Sequence[Plain],
    traces: Sequence[Trace],
    request_id: str,
    *,
    has_ids: bool,
    batch: str | None = None,
) -> list[Entry]:
    """Turn the answers of a pinned `ref`, each with its trace, into entries.

    Without `has_ids` the answers' ids only number rows. Those are not kept, since
    they would join to some other patient's outcome.
    """
    name, number = ref.split(":")
    version = int(number)
    now = time.time()
    new_entries = []
    for answer, trace in zip(answers, traces, strict=True):
        object_id = storable(answer["id"]) if has_ids else None
        kept = {field: answer[field] for field in _KEPT_FIELDS if field in answer}
        entry = Entry(
            name,
            version,
            now,
            request_id,
            batch,
            object_id,
            answer["reason"],
            orjson.dumps(kept),
            *trace,
        )
        new_entries.append(entry)
    return new_entries


def storable(object_id: str) -> str:
    """Replace the character 0 in an id, since PostgreSQL's text cannot hold it."""
    return object_id.replace("\0", "\u2400")


@cache
def _compiled_insert(dialect: sa.Dialect) -> tuple[str, bool]:
    """Give the SQL that inserts an entry, and whether its parameters are positional.

    It is compiled once, since every logged prediction runs it.
    """
    statement = entries.insert().inline()
    compiled = statement.compile(dialect=dialect, column_keys=Entry._fields)
    return str(compiled), bool(compiled.positional)


def insert_entries(connection: sa.Connection, new_entries: Sequence[Entry]) -> None:
    """Add entries, within the caller's transaction."""
    if not new_entries:
        return
    sql, is_positional = _compiled_insert(connection.dialect)
    rows = [tuple(entry) if is_positional else entry._asdict() for entry in new_entries]
    connection.exec_driver_sql(sql, rows)


def _erase_some(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> int:
    """Delete one transaction's worth of matching entries, and give their number.

    An outcome goes too, once no entry is left for its object.
    """
    chosen = sa.select(entries.c.id).where(condition).limit(_MOST_ERASED_AT_ONCE)
    delete = entries.delete().where(entries.c.id.in_(chosen.scalar_subquery()))
    erased = connection.execute(
        delete.returning(entries.c.id, entries.c.object_id)
    ).all()

    known_ids = {row.object_id for row in erased} - {None}
    if known_ids:
        # SQLite may give an erased entry's number to a new one.
        was_joined = outcomes.c.entry.in_([row.id for row in erased])
        connection.execute(outcomes.update().where(was_joined).values(entry=None))
        has_entry = sa.exists().where(
            entries.c.object_id == outcomes.c.object_id,
            entries.c.name == outcomes.c.name,
        )
        is_affected = outcomes.c.object_id.in_(known_ids)
        connection.execute(outcomes.delete().where(is_affected, ~has_entry))
    return len(erased)


def erase_all(database: Database, condition: sa.ColumnElement[bool]) -> int:
    """Delete the matching entries for good, and give their number.

    The transactions are short enough for predictions to pass between them.
    """
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().where(condition))):
            return 0
    total = 0
    while True:
        with database.write(durable=False) as connection:
            count = _erase_some(connection, condition)
        total += count
        if count < _MOST_ERASED_AT_ONCE:
            break
        time.sleep(SECONDS_BETWEEN_WRITES)
    database.scrub()
    return total
