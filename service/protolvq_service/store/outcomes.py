"""True classes, kept for the objects that the log knows."""

from collections.abc import Mapping

import sqlalchemy as sa

from protolvq_service.schemas.in_use import OutcomesReceipt
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import storable
from protolvq_service.store.tables import entries, outcomes

_AT_ONCE = 5000


class OutcomeRecords:
    """The outcomes of all names."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(
        self, name: str, labels: Mapping[str, str | None], pending: int, caller: Caller
    ) -> OutcomesReceipt:
        """Keep or replace outcomes. None withdraws one. Sending them again changes nothing."""
        labels = {storable(key): label for key, label in labels.items()}
        ids, unmatched, corrected = list(labels), list[str](), 0
        for some in (
            ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE)
        ):
            logged = (
                sa.select(entries.c.object_id, entries.c.name)
                .where(entries.c.object_id.in_(some))
                .distinct()
            )
            earlier = outcomes.delete().where(
                outcomes.c.object_id.in_(some), outcomes.c.name == name
            )
            with self._database.write() as connection:
                known = {
                    key for key, owner in connection.execute(logged) if owner == name
                }
                replaced = connection.execute(
                    earlier.returning(outcomes.c.object_id, outcomes.c.label)
                )
                corrected += sum(labels[key] != label for key, label in replaced)
                if new := [
                    {"object_id": key, "name": name, "label": labels[key]}
                    for key in known
                    if labels[key]
                ]:
                    connection.execute(outcomes.insert(), new)
            unmatched += [key for key in some if key not in known]
        matched = len(ids) - len(unmatched)
        with self._database.write() as connection:
            record(
                connection,
                caller.did(
                    "outcomes", name, detail=f"{matched} matched, {corrected} corrected"
                ),
            )
        return OutcomesReceipt(
            matched=matched,
            unmatched=len(unmatched),
            unmatched_ids=unmatched[:100],
            corrected=corrected,
            pending=pending,
        )
