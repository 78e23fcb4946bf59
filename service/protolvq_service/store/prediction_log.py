"""The prediction log: whether it is on, and reading, sampling and erasing its entries."""

import math
import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from protolvq.evaluation.monitor_types import Drift

from protolvq_service.schemas.in_use import Forgotten, LogEntry, Logging, LogPage
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import Entry, erase_all, insert, storable
from protolvq_service.store.registry import Ref
from protolvq_service.store.tables import (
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
# Multiplying by this, modulo the prime, spreads ids so that no rhythm in the requests matches the sample's.
_PRIME, _SPREAD = 1_000_003, 618_041
_ITS_OUTCOME = (outcomes.c.object_id == entries.c.object_id) & (
    outcomes.c.name == entries.c.name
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

    def holds(self, table: sa.FromClause = entries) -> sa.ColumnElement[bool]:
        """Give the condition on the table of entries, or on an alias of it."""
        of_version = (table.c.name == self.name) & (table.c.version == self.version)
        return of_version & (table.c.time >= self.since) & (table.c.time < self.until)


def _thinned(count: int, most: int) -> sa.ColumnElement[bool]:
    """Holds for about `most` of `count` entries, and always for the same."""
    return (
        sa.true()
        if count <= most
        else entries.c.id % _PRIME * _SPREAD % _PRIME < _PRIME * most // count
    )


class PredictionLog:
    """The logs of all names."""

    def __init__(self, database: Database) -> None:
        self._database, self._expired_at = database, -math.inf

    def state(self, name: str) -> Logging:
        """Tell whether a name's log is on."""
        with self._database.read() as connection:
            row = connection.execute(logs.select().where(logs.c.name == name)).first()
        return (
            Logging(**row._asdict())
            if row
            else Logging(name=name, enabled=False, keep_days=None)
        )

    def switch(self, name: str, keep_days: int | None, caller: Caller) -> Logging:
        """Turn a name's log on, or with None off."""
        values = (
            {"enabled": False}
            if keep_days is None
            else {"enabled": True, "keep_days": keep_days}
        )
        with self._database.write() as connection:
            if (
                not connection.execute(
                    logs.update().where(logs.c.name == name).values(values)
                ).rowcount
                and keep_days
            ):
                connection.execute(logs.insert().values(name=name, **values))
            record(
                connection,
                caller.did(
                    "logging",
                    name,
                    detail=f"for {keep_days} days" if keep_days else "off",
                ),
            )
        return self.state(name)

    def kept_since(self, name: str) -> float:
        """Give the time of the oldest entry that has not expired."""
        return time.time() - DAY * (self.state(name).keep_days or 0)

    def add(self, new: Sequence[Entry]) -> None:
        """Commit entries."""
        with self._database.write(durable=False) as connection:
            insert(connection, new)

    def page(
        self,
        ref: Ref,
        object_id: str | None,
        span: tuple[float, float],
        limit: int,
        before: int | None,
    ) -> LogPage:
        """List the entries of a pinned version, or of all of a name's versions."""
        since = max(span[0], self.kept_since(ref.name))
        numbers = sa.select(versions.c.version).where(versions.c.name == ref.name)
        numbers = (
            numbers
            if ref.version is None
            else numbers.where(versions.c.version == ref.version)
        )
        query = sa.select(entries, outcomes.c.label).outerjoin(outcomes, _ITS_OUTCOME)
        query = query.order_by(entries.c.time.desc(), entries.c.id.desc()).limit(limit)
        if object_id is not None:
            query = query.where(entries.c.object_id == storable(object_id))
        with self._database.read() as connection:
            if before is not None:
                at = connection.scalar(
                    sa.select(entries.c.time).where(entries.c.id == before)
                )
                query = query.where(
                    entries.c.id < before
                    if at is None
                    else (entries.c.time <= at)
                    & ((entries.c.time < at) | (entries.c.id < before))
                )
            # One query for each version follows the index, where one for all would sort the whole log.
            windows = [
                Window(ref.name, number, since, span[1])
                for number in connection.scalars(numbers).all()
            ]
            rows = [
                row
                for each in windows
                for row in connection.execute(query.where(each.holds()))
            ]
        found = [
            LogEntry(
                entry=row.id,
                time=row.time,
                request_id=row.request_id,
                model=f"{row.name}:{row.version}",
                version=row.version,
                id=row.object_id,
                unclassified=row.reason is not None,
                reason=row.reason,
                outcome=row.label,
                **orjson.loads(row.answer),
            )
            for row in sorted(rows, key=lambda row: (row.time, row.id), reverse=True)[
                :limit
            ]
        ]
        return LogPage(
            entries=found, next_before=found[-1].entry if len(found) == limit else None
        )

    def ends(self, window: Window) -> tuple[float, float] | None:
        """Give the times of the first and the last entry."""
        times = (
            sa.select(end(entries.c.time)).where(window.holds())
            for end in (sa.func.min, sa.func.max)
        )
        with self._database.read() as connection:
            first, last = (connection.scalar(each) for each in times)
        return None if first is None or last is None else (first, last)

    def counts(self, window: Window) -> tuple[int, int]:
        """Count the entries, and the unclassified among them."""
        query = sa.select(sa.func.count(), sa.func.count(entries.c.reason)).where(
            window.holds()
        )
        with self._database.read() as connection:
            total, unclassified = connection.execute(query).one()
        return total, unclassified

    def sample(
        self, window: Window, count: int, most: int
    ) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        """Give about `most` of the `count` entries, each with its outcome if it has one."""
        chosen = (
            sa.select(entries.c.id)
            .where(window.holds(), _thinned(count, most))
            .correlate(None)
        )
        query = sa.select(
            entries.c.object_id,
            entries.c.reason,
            entries.c.answer,
            entries.c.bins,
            outcomes.c.label,
        )
        with self._database.read() as connection:
            return connection.execute(
                query.outerjoin(outcomes, _ITS_OUTCOME).where(entries.c.id.in_(chosen))
            ).all()

    def with_outcomes(
        self, window: Window, whole: Window, classes: Sequence[str], most: int
    ) -> tuple[int, Sequence[sa.Row[*tuple[Any, ...]]]]:
        """Count the objects with an outcome whose last answer in `whole` is in `window`, and give up to `most`."""
        later = entries.alias()
        is_last = ~sa.exists().where(
            later.c.object_id == entries.c.object_id,
            whole.holds(later),
            later.c.id > entries.c.id,
        )
        joined = entries.join(outcomes, _ITS_OUTCOME)
        known = window.holds() & outcomes.c.label.in_(classes) & is_last
        with self._database.read() as connection:
            if not connection.scalar(
                sa.select(sa.exists().where(outcomes.c.name == window.name))
            ):
                return 0, []
            count = connection.execute(
                sa.select(sa.func.count()).select_from(joined).where(known)
            ).scalar_one()
            query = sa.select(
                entries.c.reason, entries.c.answer, outcomes.c.label
            ).select_from(joined)
            return count, connection.execute(
                query.where(_thinned(count, most), known).order_by(entries.c.id)
            ).all()

    def forget(self, ids: Collection[str], caller: Caller) -> Forgotten:
        """Erase these objects' entries and outcomes from every log."""
        ids = set(map(storable, ids))
        with self._database.write() as connection:
            counts = [
                connection.execute(
                    table.delete().where(table.c.object_id.in_(ids))
                ).rowcount
                for table in (entries, outcomes)
            ]
            record(
                connection,
                caller.did(
                    "forget", None, detail=f"{len(ids)} ids, {counts[0]} entries"
                ),
            )
        self._database.scrub()
        return Forgotten(entries=counts[0], outcomes=counts[1])

    def versions(self) -> list[tuple[str, int]]:
        """List the versions whose name has a log."""
        with self._database.read() as connection:
            return [
                (name, version)
                for name, version in connection.execute(_LOGGED_VERSIONS)
            ]

    def expire(self) -> None:
        """Erase what is older than its log keeps, and what another process wrote for a version as that was deleted."""
        if time.monotonic() - self._expired_at < _SECONDS_BETWEEN_EXPIRIES:
            return
        self._expired_at = time.monotonic()
        with self._database.read() as connection:
            query = sa.select(logs.c.name, logs.c.keep_days, names.c.last_version).join(
                names, names.c.name == logs.c.name
            )
            kept = connection.execute(query).all()
        # Read second, so that no version counted above can be missing for being new.
        living = set(self.versions()) if kept else set()
        for name, days, last in kept:
            for version in range(1, last + 1):
                until = (
                    time.time() - DAY * days if (name, version) in living else math.inf
                )
                erase_all(self._database, Window(name, version, 0, until).holds())

    def note_drift(self, name: str, version: int, drift: Drift) -> None:
        """Keep a version's state for the gauge. Drift that begins is announced, at most once a day."""
        this, now = (
            (drift_states.c.name == name) & (drift_states.c.version == version),
            time.time(),
        )
        with self._database.write() as connection:
            if (
                row := connection.execute(drift_states.select().where(this)).first()
            ) is None:
                connection.execute(
                    drift_states.insert().values(
                        name=name, version=version, detected=False, announced_at=0
                    )
                )
            values: dict[str, object] = {"detected": drift.detected}
            if drift.detected and (
                row is None or (not row.detected and now - row.announced_at > DAY)
            ):
                # A dissimilarity is named after a training patient.
                moved = [
                    each.name for each in drift.shifts if each.signal != "dissimilarity"
                ]
                data = {
                    "model": f"{name}:{version}",
                    "features": list(dict.fromkeys(moved)),
                }
                announce(
                    connection,
                    "drift.detected",
                    data
                    | {"explained_by_class_shares": drift.explained_by_class_shares},
                )
                values["announced_at"] = now
            connection.execute(drift_states.update().where(this).values(values))

    def drift_states(self) -> dict[str, bool]:
        """Tell, by pinned ref, whether the last check found drift."""
        exists = (versions.c.name == drift_states.c.name) & (
            versions.c.version == drift_states.c.version
        )
        with self._database.read() as connection:
            rows = connection.execute(drift_states.select().join(versions, exists))
            return {f"{row.name}:{row.version}": row.detected for row in rows}
