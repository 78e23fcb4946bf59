"""Accounts for every stored folder that no job or version holds, so that no crash leaves one behind.

A folder is listed before it is written, under the process that writes it. Only listed folders are ever
deleted: a registry restored from an old backup cannot take newer models for litter.
"""

from contextlib import suppress

import sqlalchemy as sa

from protolvq_service.errors import UnavailableError
from protolvq_service.store.database import Database
from protolvq_service.store.storage import Storage
from protolvq_service.store.tables import heartbeats, loose_folders


def keep(connection: sa.Connection, folder: str) -> None:
    """In the transaction that starts to refer to the folder."""
    still_owned = (loose_folders.c.folder == folder) & loose_folders.c.owner.is_not(
        None
    )
    if not connection.execute(loose_folders.delete().where(still_owned)).rowcount:
        raise UnavailableError(
            "This process lost touch with the database for too long. Try again."
        )


def release(connection: sa.Connection, folder: str) -> None:
    """In the transaction that stops referring to the folder."""
    connection.execute(loose_folders.insert().values(folder=folder, owner=None))


class Folders:
    def __init__(self, database: Database, storage: Storage, process: str) -> None:
        self._database, self._storage, self._process = database, storage, process
        self._abandoned: set[str] = set()

    def begin(self, folder: str) -> None:
        with self._database.write() as connection:
            connection.execute(
                loose_folders.insert().values(folder=folder, owner=self._process)
            )

    def finish(self, folder: str) -> None:
        """Deletes the folder, unless `keep` was committed for it."""
        self._abandoned.add(folder)
        self.sweep()

    def disown_dead(self, alive: sa.ColumnElement[bool]) -> None:
        dead = loose_folders.c.owner.is_not(None) & loose_folders.c.owner.not_in(
            sa.select(heartbeats.c.process).where(alive)
        )
        with self._database.read() as connection:
            any_dead = connection.scalar(sa.select(sa.exists().where(dead)))
        if any_dead:
            with self._database.write() as connection:
                connection.execute(
                    loose_folders.update().where(dead).values(owner=None)
                )

    def sweep(self) -> None:
        """What an outage prevents now is done by a later sweep."""
        abandoned = set(self._abandoned)
        unwanted = loose_folders.c.owner.is_(None) | loose_folders.c.folder.in_(
            abandoned
        )
        with suppress(UnavailableError):
            with self._database.read() as connection:
                found = connection.scalars(
                    sa.select(loose_folders.c.folder).where(unwanted)
                ).all()
            for folder in found:
                # Disowned under the lock first, so that a slow `keep` and this deletion cannot both succeed.
                this = loose_folders.c.folder == folder
                with self._database.write() as connection:
                    is_loose = connection.execute(
                        loose_folders.update().where(this).values(owner=None)
                    ).rowcount
                if is_loose:
                    self._storage.delete_folder(folder)
                    with self._database.write(durable=False) as connection:
                        connection.execute(loose_folders.delete().where(this))
            self._abandoned -= abandoned
