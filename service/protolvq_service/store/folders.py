"""The list of loose folders: stored folders that no job or version holds.

A folder is listed before it is written, under the process that writes it, so no crash
leaves one behind. Only listed folders are ever deleted: a registry restored from an old
backup cannot take newer models for litter.

An erasure of patients is listed like a folder, though it writes none. That gives it a
turn of its own, which ends with its process if that dies.
"""

from contextlib import suppress

import sqlalchemy as sa

from protolvq_service.errors import UnavailableError
from protolvq_service.store.database import Database
from protolvq_service.store.storage import Storage
from protolvq_service.store.tables import heartbeats, loose_folders

_ERASURES = "erasures/"


def keep(connection: sa.Connection, folder: str) -> None:
    """Take a folder off the list, in the transaction that starts to refer to it."""
    is_folder = loose_folders.c.folder == folder
    has_owner = loose_folders.c.owner.is_not(None)
    unlist = loose_folders.delete().where(is_folder & has_owner)
    if not connection.execute(unlist).rowcount:
        raise UnavailableError(
            "This process lost touch with the database for too long. Try again."
        )


def release(connection: sa.Connection, folder: str) -> None:
    """List a folder for deletion, in the transaction that stops referring to it."""
    connection.execute(loose_folders.insert().values(folder=folder, owner=None))


def is_erasing(connection: sa.Connection) -> bool:
    """Tell whether some process is erasing patients, and so rewriting results."""
    is_erasure = loose_folders.c.folder.startswith(_ERASURES)
    under_way = sa.exists().where(is_erasure, loose_folders.c.owner.is_not(None))
    return bool(connection.scalar(sa.select(under_way)))


class Folders:
    """Lists the folders that this process writes, and deletes the unwanted ones."""

    def __init__(self, database: Database, storage: Storage, process: str) -> None:
        self._database = database
        self._storage = storage
        self._process = process
        # Those that this process is done with. Any that is still listed can go.
        self._finished: set[str] = set()

    def begin(self, folder: str) -> None:
        """List a folder that this process is about to write."""
        insert = loose_folders.insert().values(folder=folder, owner=self._process)
        with self._database.write() as connection:
            connection.execute(insert)

    def finish(self, folder: str) -> None:
        """Delete the folder, unless `keep` was committed for it."""
        self._finished.add(folder)
        self.sweep()

    def begin_erasure(self, erasure_id: str) -> bool:
        """List an erasure, or give False while another is under way.

        Two at once could each write back to a file what the other took out of it.
        """
        folder = _ERASURES + erasure_id
        insert = loose_folders.insert().values(folder=folder, owner=self._process)
        with self._database.write() as connection:
            if is_erasing(connection):
                return False
            connection.execute(insert)
        return True

    def finish_erasure(self, erasure_id: str) -> None:
        """Let the next erasure begin."""
        self.finish(_ERASURES + erasure_id)

    def disown_dead(self, alive: sa.ColumnElement[bool]) -> None:
        """Leave to `sweep` the folders of processes whose heartbeat is not `alive`."""
        owner = loose_folders.c.owner
        living = sa.select(heartbeats.c.process).where(alive)
        has_dead_owner = owner.is_not(None) & owner.not_in(living)
        with self._database.read() as connection:
            any_dead = connection.scalar(sa.select(sa.exists().where(has_dead_owner)))
        if any_dead:
            disown = loose_folders.update().where(has_dead_owner).values(owner=None)
            with self._database.write() as connection:
                connection.execute(disown)

    def sweep(self) -> None:
        """Delete the listed folders that nobody is writing.

        What an outage prevents now is done by a later sweep.
        """
        finished = set(self._finished)
        has_no_owner = loose_folders.c.owner.is_(None)
        is_finished = loose_folders.c.folder.in_(finished)
        query = sa.select(loose_folders.c.folder).where(has_no_owner | is_finished)
        with suppress(UnavailableError):
            with self._database.read() as connection:
                unwanted = connection.scalars(query).all()
            for folder in unwanted:
                self._delete_if_loose(folder)
            self._finished -= finished

    def _delete_if_loose(self, folder: str) -> None:
        is_folder = loose_folders.c.folder == folder
        # Disowned under the lock first, so that a slow `keep` and this deletion cannot
        # both succeed.
        disown = loose_folders.update().where(is_folder).values(owner=None)
        with self._database.write() as connection:
            is_loose = connection.execute(disown).rowcount
        if is_loose:
            self._storage.delete_folder(folder)
            with self._database.write(durable=False) as connection:
                connection.execute(loose_folders.delete().where(is_folder))
