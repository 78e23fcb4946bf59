"""True classes, kept for the objects that the log knows."""

from collections.abc import Mapping

import sqlalchemy as sa

from protolvq_service.schemas.in_use import OutcomesReceipt
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import storable
from protolvq_service.store.tables import entries, outcomes

_IDS_PER_TRANSACTION = 5000
# A receipt names no more of the unmatched ids than this.
_MOST_UNMATCHED_LISTED = 100


def _replace(
    connection: sa.Connection,
    name: str,
    ids: list[str],
    labels: Mapping[str, str | None],
) -> tuple[set[str], int]:
    """Replace the outcomes of `ids` by their `labels`.

    Give those of the ids that the name's log knows, and how many outcomes changed.
    """
    logged = (
        sa.select(entries.c.object_id, entries.c.name)
        .where(entries.c.object_id.in_(ids))
        .distinct()
    )
    known_ids = {
        object_id
        for object_id, logged_name in connection.execute(logged)
        if logged_name == name
    }

    delete = (
        outcomes.delete()
        .where(outcomes.c.object_id.in_(ids), outcomes.c.name == name)
        .returning(outcomes.c.object_id, outcomes.c.label)
    )
    earlier = connection.execute(delete)
    n_corrected = sum(labels[object_id] != label for object_id, label in earlier)

    rows = [
        {"object_id": object_id, "name": name, "label": labels[object_id]}
        for object_id in known_ids
        if labels[object_id]
    ]
    if rows:
        connection.execute(outcomes.insert(), rows)
    return known_ids, n_corrected


class OutcomeRecords:
    """The outcomes of all names."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(
        self, name: str, labels: Mapping[str, str | None], pending: int, caller: Caller
    ) -> OutcomesReceipt:
        """Keep or replace outcomes. Sending them again changes nothing.

        Parameters
        ----------
        labels : mapping
            Each object's true class, by id. None withdraws an outcome.
        pending : int
            How many rows of the request have no label yet, for the receipt.
        """
        labels = {storable(object_id): label for object_id, label in labels.items()}
        ids = list(labels)
        unmatched: list[str] = []
        n_corrected = 0
        for start in range(0, len(ids), _IDS_PER_TRANSACTION):
            chunk = ids[start : start + _IDS_PER_TRANSACTION]
            with self._database.write() as connection:
                known, n_changed = _replace(connection, name, chunk, labels)
            n_corrected += n_changed
            unmatched += [object_id for object_id in chunk if object_id not in known]

        n_matched = len(ids) - len(unmatched)
        detail = f"{n_matched} matched, {n_corrected} corrected"
        with self._database.write() as connection:
            record(connection, caller.event("outcomes", name, detail=detail))
        return OutcomesReceipt(
            matched=n_matched,
            unmatched=len(unmatched),
            unmatched_ids=unmatched[:_MOST_UNMATCHED_LISTED],
            corrected=n_corrected,
            pending=pending,
        )
