"""Erases what the service holds of a patient."""

from collections.abc import Collection

from protolvq_service.schemas.forgetting import Forgotten
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import storable
from protolvq_service.store.tables import entries, outcomes


class Erasure:
    """Finds objects by their ids, wherever they rest."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def forget(self, ids: Collection[str], caller: Caller) -> Forgotten:
        """Erase these objects' entries and outcomes from every log."""
        ids = set(map(storable, ids))
        delete_entries = entries.delete().where(entries.c.object_id.in_(ids))
        delete_outcomes = outcomes.delete().where(outcomes.c.object_id.in_(ids))
        with self._database.write() as connection:
            n_entries = connection.execute(delete_entries).rowcount
            n_outcomes = connection.execute(delete_outcomes).rowcount
            detail = f"{len(ids)} ids, {n_entries} entries"
            record(connection, caller.event("forget", None, detail=detail))
        self._database.scrub()
        return Forgotten(entries=n_entries, outcomes=n_outcomes)
