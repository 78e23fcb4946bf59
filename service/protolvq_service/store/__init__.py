"""Everything that outlives a process: the registry, jobs, keys, the audit log and stored files."""

import sqlalchemy as sa

from protolvq_service.settings import Settings
from protolvq_service.store.audit import AuditLog
from protolvq_service.store.database import Database
from protolvq_service.store.folders import Folders
from protolvq_service.store.heartbeats import Heartbeats, new_process_name
from protolvq_service.store.job_records import JobRecords
from protolvq_service.store.keys import Keys
from protolvq_service.store.registry import Registry
from protolvq_service.store.storage import Storage
from protolvq_service.store.tables import names


class Store:
    """One for each process. `process` is its name in heartbeats and in the queue."""

    def __init__(self, settings: Settings) -> None:
        settings.make_data_dir()
        self.settings, self.process = settings, new_process_name()
        self.database, self.storage = Database(settings), Storage(settings)
        self.folders = Folders(self.database, self.storage, self.process)
        self.heartbeats = Heartbeats(self.database, self.process, settings.worker_timeout_seconds)
        self.registry = Registry(self.database, self.storage, self.folders)
        self.jobs = JobRecords(self.database, self.folders, settings.max_queued_jobs)
        self.keys = Keys(self.database)
        self.audit = AuditLog(self.database)

    def check(self) -> None:
        with self.database.read() as connection:
            connection.execute(sa.select(names.c.name).limit(1))
        self.storage.check()

    def tidy(self) -> None:
        """Delete what dead processes were writing, and what an outage kept from being deleted."""
        if self.heartbeats.may_judge_others:
            self.folders.disown_dead(self.heartbeats.alive)
        self.folders.sweep()
