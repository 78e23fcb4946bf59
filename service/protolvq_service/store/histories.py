"""What the log knows of an id: its last answers, and its outcomes so far."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from protolvq.answering.traces import are_equal_samples

from protolvq_service.store.prediction_log import DAY
from protolvq_service.store.tables import entries, outcomes

# The fields of `Answer`, in its order.
_ANSWER_COLUMNS = (
    entries.c.id,
    entries.c.version,
    entries.c.time,
    entries.c.answer,
    entries.c.sample_mark,
)


class Answer(NamedTuple):
    """One entry of the log, as far as it tells one visit from another."""

    entry: int
    version: int
    time: float
    content: bytes
    sample_mark: int | None

    def is_of_same_visit(self, other: "Answer") -> bool:
        """Tell whether two answers for one id are about the same sample."""
        is_same_day = abs(self.time - other.time) < DAY
        if self.version == other.version:
            return is_same_day and self.content == other.content
        are_equal = are_equal_samples(self.sample_mark, other.sample_mark)
        return is_same_day if are_equal is None else are_equal


class Kept(NamedTuple):
    """An outcome that was sent before.

    Attributes
    ----------
    sent_at : float
        When its upload came. All outcomes of one upload share this.
    label : str or None
        None once it is withdrawn.
    followed : float or None
        How long the patient was followed, for a model with a horizon.
    is_current : bool
        Whether it belongs to the id's last visit.
    versions : list of int
        The versions whose answers it has joined.
    """

    sent_at: float
    label: str | None
    followed: float | None
    is_current: bool
    versions: list[int]


class History(NamedTuple):
    """One id in one name's log.

    Attributes
    ----------
    last_visit : list of Answer
        The last answer, and those that other versions gave for the same sample.
    outcomes : list of Kept
        The newest first.
    """

    last_visit: list[Answer]
    outcomes: list[Kept]

    @property
    def current(self) -> Kept | None:
        """The outcome of the last visit, if it has one."""
        return next((kept for kept in self.outcomes if kept.is_current), None)

    @property
    def earlier(self) -> list[Kept]:
        """The outcomes of the other visits."""
        return [kept for kept in self.outcomes if not kept.is_current]


def counted_again(
    connection: sa.Connection, name: str, ids: Sequence[str]
) -> list[str]:
    """List the `ids` that were part of a count, and have stood for several samples."""
    n_counted = sa.func.count().filter(entries.c.is_counted)
    # Earlier releases kept no marks, and so their samples count as another.
    n_samples = sa.func.count(sa.func.coalesce(entries.c.sample_mark, -1).distinct())
    query = (
        sa.select(entries.c.object_id, entries.c.name)
        .where(entries.c.object_id.in_(ids), entries.c.is_row_number.is_(None))
        .group_by(entries.c.object_id, entries.c.name)
        .having(n_counted > 0, n_samples > 1)
    )
    return [row.object_id for row in connection.execute(query) if row.name == name]


def _last_visits(
    connection: sa.Connection, name: str, ids: Sequence[str], before: float
) -> dict[str, list[Answer]]:
    """Give each id's last visit `before` a time, with its newest answer first."""
    # With the name among the conditions, SQLite would search by that and not by id.
    last_of_each_version = (
        sa.select(sa.func.max(entries.c.id))
        .where(entries.c.object_id.in_(ids), entries.c.is_row_number.is_(None))
        .where(entries.c.time < before)
        .group_by(entries.c.object_id, entries.c.name, entries.c.version)
        .correlate(None)
    )
    query = (
        sa.select(entries.c.name, entries.c.object_id, *_ANSWER_COLUMNS)
        .where(entries.c.id.in_(last_of_each_version))
        .order_by(entries.c.id.desc())
    )
    visits: dict[str, list[Answer]] = {}
    for logged_name, object_id, *fields in connection.execute(query):
        if logged_name != name:
            continue
        answer = Answer(*fields)
        visit = visits.setdefault(object_id, [])
        if not visit or answer.is_of_same_visit(visit[0]):
            visit.append(answer)
    return visits


def read_histories(
    connection: sa.Connection, name: str, ids: Sequence[str], before: float = math.inf
) -> dict[str, History]:
    """Give the histories of the `ids` that a name answered `before` a time."""
    visits = _last_visits(connection, name, ids, before)
    query = (
        sa.select(
            outcomes.c.object_id,
            outcomes.c.sent_at,
            outcomes.c.label,
            outcomes.c.followed,
            outcomes.c.version,
            *_ANSWER_COLUMNS,
        )
        .outerjoin(entries, entries.c.id == outcomes.c.entry)
        .where(outcomes.c.object_id.in_(list(visits)), outcomes.c.name == name)
        .order_by(outcomes.c.sent_at.desc())
    )
    kept_of: dict[str, dict[float, Kept]] = defaultdict(dict)
    for row in connection.execute(query):
        object_id, sent_at, label, followed, version, *fields = row
        answer = Answer(*fields)
        is_logged = fields[0] is not None
        is_current = is_logged and answer.is_of_same_visit(visits[object_id][0])
        first = Kept(sent_at, label, followed, is_current=False, versions=[])
        kept = kept_of[object_id].get(sent_at, first)
        kept_of[object_id][sent_at] = kept._replace(
            is_current=kept.is_current or is_current, versions=[*kept.versions, version]
        )
    return {
        object_id: History(visit, list(kept_of[object_id].values()))
        for object_id, visit in visits.items()
    }
