"""An outcome belongs to one answer, and a form's answers are logged once.

Outcomes were joined by id alone. Each now gets the answer that it was sent for, and
entries whose ids only numbered rows are marked, so that they join nothing. A job
gets a place for the marks of the ids that are forgotten while it is under way. A
webhook can be paused or stopped.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_IDS_AT_ONCE = 5000
_REQUESTS_WITH_A_FIRST_ROW = sa.text("""
    SELECT request_id, version, object_id, answer FROM log_entries
    WHERE name = :name AND object_id IS NOT NULL AND request_id IN (
        SELECT request_id FROM log_entries
        WHERE object_id IN ('0', '1') AND name = :name
    )
    ORDER BY request_id, version, id
""").execution_options(yield_per=_IDS_AT_ONCE)
_MARK = sa.text("""
    UPDATE log_entries SET is_row_number = TRUE
    WHERE object_id IN :ids AND name = :name
""").bindparams(sa.bindparam("ids", expanding=True))
# An outcome had no time, but none is later than its name's last upload in the audit
# log. So it gets each version's last answer before that.
_JOIN_OUTCOMES = """
    INSERT INTO log_outcomes (object_id, name, sent_at, version, entry, label)
    SELECT earlier.object_id, earlier.name, 0,
        COALESCE(answer.version, 0), MAX(answer.id), earlier.label
    FROM outcomes_by_id AS earlier
    LEFT JOIN (
        SELECT model, MAX(time) AS time FROM audit_log
        WHERE action = 'outcomes' AND outcome = 'ok' GROUP BY model
    ) AS upload ON upload.model = earlier.name
    LEFT JOIN log_entries AS answer
        ON answer.object_id = earlier.object_id AND answer.name = earlier.name
        AND (upload.time IS NULL OR answer.time <= upload.time)
        AND answer.is_row_number IS NULL
    GROUP BY earlier.object_id, earlier.name, answer.version, earlier.label
"""


class _Count(NamedTuple):
    """A request whose ids count its rows, and its answer for the lowest."""

    numbers: range
    first_answer: bytes


def _counting_requests(connection: sa.Connection, name: str) -> Iterator[_Count]:
    def request_of(row: sa.Row[Any]) -> tuple[str, int]:
        return row.request_id, row.version

    rows = connection.execute(_REQUESTS_WITH_A_FIRST_ROW, {"name": name})
    for _, request in groupby(rows, request_of):
        ids = set()
        answers = defaultdict(list)
        for row in request:
            ids.add(row.object_id)
            if row.object_id in ("0", "1"):
                answers[row.object_id].append(bytes(row.answer))
        first = 0 if "0" in ids else 1
        numbers = range(first, first + len(ids))
        if ids == set(map(str, numbers)):
            # A caller may give several requests one id.
            yield from (_Count(numbers, answer) for answer in answers[str(first)])


def _row_numbers(counts: list[_Count]) -> range:
    """Give the ids that have numbered rows.

    The log kept no headings. Patients too may be numbered from 1, so such a count
    proves something only once it has begun again with another answer.
    """
    counts_from_zero = any(count.numbers.start == 0 for count in counts)
    begins_again = len({count.first_answer for count in counts}) > 1
    if counts_from_zero or begins_again:
        return range(max(count.numbers.stop for count in counts))
    return range(0)


def _mark_row_numbers(connection: sa.Connection) -> None:
    for name in connection.scalars(sa.text("SELECT name FROM prediction_logs")).all():
        numbers = _row_numbers(list(_counting_requests(connection, name)))
        for start in range(0, len(numbers), _IDS_AT_ONCE):
            ids = list(map(str, numbers[start : start + _IDS_AT_ONCE]))
            connection.execute(_MARK, {"name": name, "ids": ids})


def upgrade() -> None:
    op.add_column("jobs", sa.Column("forgotten", sa.Text))

    op.add_column("webhooks", sa.Column("paused_until", sa.Double))
    op.add_column("webhooks", sa.Column("stopped_at", sa.Double))

    op.add_column("log_entries", sa.Column("sample_mark", sa.Integer))
    op.add_column("log_entries", sa.Column("seen", sa.SmallInteger))
    op.add_column("log_entries", sa.Column("is_counted", sa.Boolean))
    op.add_column("log_entries", sa.Column("is_row_number", sa.Boolean))
    _mark_row_numbers(op.get_bind())

    op.execute("CREATE TABLE outcomes_by_id AS SELECT * FROM log_outcomes")
    op.drop_table("log_outcomes")
    op.create_table(
        "log_outcomes",
        sa.Column("object_id", sa.Text, primary_key=True),
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("sent_at", sa.Double, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("entry", sa.BigInteger),
        sa.Column("label", sa.Text),
        sa.Column("followed", sa.Double),
        sa.Index("log_outcomes_by_entry", "entry", unique=True),
    )
    op.execute(_JOIN_OUTCOMES)
    op.drop_table("outcomes_by_id")

    op.create_table(
        "answered_forms",
        sa.Column("sha256", sa.String(64), primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("has_secret", sa.Boolean, nullable=False),
        sa.Index("answered_forms_by_time", "time"),
    )
