"""The prediction log: its switch, and reading, sampling and erasing its entries."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from protolvq.evaluation.monitor_types import Drift

from protolvq_service.schemas.in_use import LogEntry, Logging, LogPage
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import Entry, erase_all, insert_entries, storable
from protolvq_service.store.registry import Ref
from protolvq_service.store.tables import (
    answered_forms,
    drift_states,
    entries,
    logs,
    names,
    outcomes,
    versions,
)
from protolvq_service.store.webhooks import announce

DAY = 86_400
_SECONDS_BETWEEN_EXPIRIES = 5
# An entry's id is hashed as id * _MULTIPLIER modulo _PRIME. That spreads the ids, so
# that no rhythm in the requests matches the sample's.
_PRIME = 1_000_003
_MULTIPLIER = 618_041
# So long after a form was answered, its page can be shown again without counting.
_FORMS_KEPT_DAYS = 30
_ITS_OUTCOME = outcomes.c.entry == entries.c.id
# What the monitor needs of an answer.
_JUDGED_COLUMNS = (
    entries.c.object_id,
    entries.c.reason,
    entries.c.answer,
    entries.c.seen,
    outcomes.c.label,
    outcomes.c.followed,
)
_LOGGED_VERSIONS = sa.select(versions.c.name, versions.c.version).join(
    logs, logs.c.name == versions.c.name
)


class Window(NamedTuple):
    """One version's entries from `since` up to, but not including, `until`."""

    name: str
    version: int
    since: float
    until: float

    def condition(self) -> sa.ColumnElement[bool]:
        """Give the condition on the table of entries."""
        return sa.and_(
            entries.c.name == self.name,
            entries.c.version == self.version,
            entries.c.time >= self.since,
            entries.c.time < self.until,
        )


def _is_sampled(count: int, most: int) -> sa.ColumnElement[bool]:
    """Give a condition that about `most` of `count` entries meet, always the same."""
    if count <= most:
        return sa.true()
    hashed_id = entries.c.id % _PRIME * _MULTIPLIER % _PRIME
    return hashed_id < _PRIME * most // count


def _is_before(connection: sa.Connection, entry_id: int) -> sa.ColumnElement[bool]:
    """Give the condition for entries that precede this one, by time and then by id."""
    query = sa.select(entries.c.time).where(entries.c.id == entry_id)
    its_time = connection.scalar(query)
    has_lower_id: sa.ColumnElement[bool] = entries.c.id < entry_id
    if its_time is None:
        return has_lower_id
    is_earlier = sa.or_(entries.c.time < its_time, has_lower_id)
    return sa.and_(entries.c.time <= its_time, is_earlier)


def _as_log_entry(row: sa.Row[*tuple[Any, ...]]) -> LogEntry:
    return LogEntry(
        entry=row.id,
        time=row.time,
        request_id=row.request_id,
        model=f"{row.name}:{row.version}",
        version=row.version,
        id=row.object_id,
        unclassified=row.reason is not None,
        reason=row.reason,
        outcome=row.label,
        followed=row.followed,
        **orjson.loads(row.answer),
    )


def _announce_drift(connection: sa.Connection, ref: str, drift: Drift) -> None:
    # A dissimilarity is named after a training patient.
    shifted = [shift.name for shift in drift.shifts if shift.signal != "dissimilarity"]
    data = {
        "model": ref,
        "features": list(dict.fromkeys(shifted)),
        "explained_by_class_shares": drift.explained_by_class_shares,
    }
    announce(connection, "drift.detected", data)


class PredictionLog:
    """The logs of all names."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._expired_at = -math.inf

    def state(self, name: str) -> Logging:
        """Tell whether a name's log is on."""
        with self._database.read() as connection:
            row = connection.execute(logs.select().where(logs.c.name == name)).first()
        if row is None:
            return Logging(name=name, enabled=False, keep_days=None)
        return Logging(**row._asdict())

    def switch(self, name: str, keep_days: int | None, caller: Caller) -> Logging:
        """Turn a name's log on, or with None off."""
        values: dict[str, int] = {"enabled": keep_days is not None}
        if keep_days is not None:
            values["keep_days"] = keep_days
        update = logs.update().where(logs.c.name == name).values(values)
        detail = f"for {keep_days} days" if keep_days else "off"
        with self._database.write() as connection:
            has_row = connection.execute(update).rowcount
            if not has_row and keep_days:
                connection.execute(logs.insert().values(name=name, **values))
            record(connection, caller.event("logging", name, detail=detail))
        return self.state(name)

    def kept_since(self, name: str) -> float:
        """Give the time of the oldest entry that has not expired."""
        return time.time() - DAY * (self.state(name).keep_days or 0)

    def add(self, new_entries: Sequence[Entry]) -> None:
        """Commit entries."""
        with self._database.write(durable=False) as connection:
            insert_entries(connection, new_entries)

    def add_once(
        self, new_entries: Sequence[Entry], digests: Sequence[str], *, has_secret: bool
    ) -> bool:
        """Commit a form's entries, unless it was answered before. Tell if it was not.

        The first of `digests` is the form's own. Any others are of forms whose answers
        include this one's. `has_secret` says that their salt cannot be guessed.
        """
        now = time.time()
        is_old = answered_forms.c.time < now - _FORMS_KEPT_DAYS * DAY
        was_answered = sa.exists().where(answered_forms.c.sha256.in_(digests))
        with self._database.write() as connection:
            connection.execute(answered_forms.delete().where(is_old))
            if connection.scalar(sa.select(was_answered)):
                return False
            form = {"sha256": digests[0], "time": now, "has_secret": has_secret}
            connection.execute(answered_forms.insert(), form)
            insert_entries(connection, new_entries)
        return True

    def page(
        self,
        ref: Ref,
        *,
        object_id: str | None,
        since: float,
        until: float,
        limit: int,
        before: int | None,
    ) -> LogPage:
        """List the entries of a pinned version, or of all of a name's versions.

        The newest comes first. `before` is the id of the last entry of the page before.
        """
        since = max(since, self.kept_since(ref.name))
        numbers = sa.select(versions.c.version).where(versions.c.name == ref.name)
        if ref.version is not None:
            numbers = numbers.where(versions.c.version == ref.version)
        query = (
            sa.select(entries, outcomes.c.label, outcomes.c.followed)
            .outerjoin(outcomes, _ITS_OUTCOME)
            .order_by(entries.c.time.desc(), entries.c.id.desc())
            .limit(limit)
        )
        if object_id is not None:
            query = query.where(entries.c.object_id == storable(object_id))

        rows: list[sa.Row[*tuple[Any, ...]]] = []
        with self._database.read() as connection:
            if before is not None:
                query = query.where(_is_before(connection, before))
            # One query for each version follows the index, where one for all would
            # sort the whole log.
            for number in connection.scalars(numbers).all():
                window = Window(ref.name, number, since, until)
                rows.extend(connection.execute(query.where(window.condition())))

        rows.sort(key=lambda row: (row.time, row.id), reverse=True)
        listed = [_as_log_entry(row) for row in rows[:limit]]
        next_before = listed[-1].entry if len(listed) == limit else None
        return LogPage(entries=listed, next_before=next_before)

    def time_range(self, window: Window) -> tuple[float, float] | None:
        """Give the times of the first and the last entry, or None if there is none."""
        earliest = sa.select(sa.func.min(entries.c.time)).where(window.condition())
        latest = sa.select(sa.func.max(entries.c.time)).where(window.condition())
        with self._database.read() as connection:
            first = connection.scalar(earliest)
            last = connection.scalar(latest)
        if first is None or last is None:
            return None
        return first, last

    def counts(self, window: Window) -> tuple[int, int]:
        """Count the answers, and the unclassified among them.

        An unsettled answer only asks for the next measurement, and is not counted.
        """
        is_final = entries.c.reason.is_distinct_from("incomplete")
        query = sa.select(sa.func.count(), sa.func.count(entries.c.reason))
        query = query.where(window.condition(), is_final)
        with self._database.read() as connection:
            total, unclassified = connection.execute(query).one()
        return total, unclassified

    def sample(
        self, window: Window, count: int, most: int
    ) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        """Give about `most` of the window's `count` entries, with any outcomes."""
        sampled_ids = (
            sa.select(entries.c.id)
            .where(window.condition(), _is_sampled(count, most))
            .correlate(None)
        )
        query = sa.select(*_JUDGED_COLUMNS, entries.c.bins)
        query = query.outerjoin(outcomes, _ITS_OUTCOME)
        query = query.where(entries.c.id.in_(sampled_ids))
        with self._database.read() as connection:
            return connection.execute(query).all()

    def with_outcomes(
        self, window: Window, classes: Sequence[str], most: int, *, with_times: bool
    ) -> tuple[int, Sequence[sa.Row[*tuple[Any, ...]]]]:
        """Count the answers that have an outcome, and give about `most` of them."""
        matches = window.condition() & outcomes.c.label.in_(classes)
        # A name may have been redefined, and an outcome of one sort suits no other.
        has_time = outcomes.c.followed.is_not(None)
        matches &= has_time if with_times else ~has_time
        joined = entries.join(outcomes, _ITS_OUTCOME)
        has_outcomes = sa.exists().where(outcomes.c.name == window.name)
        count_matches = sa.select(sa.func.count()).select_from(joined).where(matches)
        with self._database.read() as connection:
            if not connection.scalar(sa.select(has_outcomes)):
                return 0, []
            count = connection.execute(count_matches).scalar_one()
            query = (
                sa.select(*_JUDGED_COLUMNS)
                .select_from(joined)
                .where(_is_sampled(count, most), matches)
                .order_by(entries.c.id)
            )
            return count, connection.execute(query).all()

    def versions(self) -> list[tuple[str, int]]:
        """List the versions whose name has a log."""
        with self._database.read() as connection:
            rows = connection.execute(_LOGGED_VERSIONS)
            return [(name, version) for name, version in rows]

    def expire(self) -> None:
        """Erase the entries that are older than their log keeps them.

        Those of deleted versions go too: another process may have written some while
        the version was being deleted.
        """
        if time.monotonic() - self._expired_at < _SECONDS_BETWEEN_EXPIRIES:
            return
        self._expired_at = time.monotonic()
        query = sa.select(logs.c.name, logs.c.keep_days, names.c.last_version)
        query = query.join(names, names.c.name == logs.c.name)
        with self._database.read() as connection:
            all_logs = connection.execute(query).all()
        if not all_logs:
            return
        # Read second, so that no version counted above can be missing for being new.
        existing = set(self.versions())
        for name, keep_days, last_version in all_logs:
            for version in range(1, last_version + 1):
                if (name, version) in existing:
                    until = time.time() - DAY * keep_days
                else:
                    until = math.inf
                erase_all(self._database, Window(name, version, 0, until).condition())

    def note_drift(self, name: str, version: int, drift: Drift) -> None:
        """Keep a version's state for the gauge, and announce drift that begins.

        There is at most one announcement a day.
        """
        is_version = (drift_states.c.name == name) & (drift_states.c.version == version)
        now = time.time()
        with self._database.write() as connection:
            row = connection.execute(drift_states.select().where(is_version)).first()
            if row is None:
                insert = drift_states.insert().values(
                    name=name, version=version, detected=False, announced_at=0
                )
                connection.execute(insert)
                may_announce = True
            else:
                may_announce = not row.detected and now - row.announced_at > DAY

            values: dict[str, object] = {"detected": drift.detected}
            if drift.detected and may_announce:
                _announce_drift(connection, f"{name}:{version}", drift)
                values["announced_at"] = now
            connection.execute(drift_states.update().where(is_version).values(values))

    def drift_states(self) -> dict[str, bool]:
        """Tell, by pinned ref, whether the last check found drift."""
        its_version = sa.and_(
            versions.c.name == drift_states.c.name,
            versions.c.version == drift_states.c.version,
        )
        with self._database.read() as connection:
            rows = connection.execute(drift_states.select().join(versions, its_version))
            return {f"{row.name}:{row.version}": row.detected for row in rows}
