"""Everything that outlives a process.

That is the registry, jobs, keys, the logs, webhooks and stored files.
"""

from protolvq_service.settings import Settings
from protolvq_service.store.audit import AuditLog
from protolvq_service.store.database import Database
from protolvq_service.store.evaluations import Evaluations
from protolvq_service.store.files import Scratch
from protolvq_service.store.folders import Folders
from protolvq_service.store.forgetting import Erasure
from protolvq_service.store.heartbeats import Heartbeats, new_process_name
from protolvq_service.store.job_records import JobRecords
from protolvq_service.store.keys import Keys
from protolvq_service.store.loaded import LoadedModels
from protolvq_service.store.outcomes import OutcomeRecords
from protolvq_service.store.prediction_log import PredictionLog
from protolvq_service.store.registry import Registry
from protolvq_service.store.storage import Storage
from protolvq_service.store.webhooks import WebhookRecords


class Store:
    """One process's access to the database and the storage.

    Attributes
    ----------
    process : str
        This process's name in heartbeats and in the queue.
    """

    def __init__(self, settings: Settings) -> None:
        settings.make_data_dir()
        self.settings = settings
        self.process = new_process_name()
        self.database = Database(settings)
        self.storage = Storage(settings)
        self.folders = Folders(self.database, self.storage, self.process)
        self.heartbeats = Heartbeats(
            self.database, self.process, settings.worker_timeout_seconds
        )
        self.registry = Registry(self.database, self.storage, self.folders)
        self.models = LoadedModels(self.registry, settings.model_cache_bytes)
        self.evaluations = Evaluations(self.database, self.registry)
        self.jobs = JobRecords(self.database, self.folders, settings)
        self.keys = Keys(self.database)
        self.log = PredictionLog(self.database)
        self.erasure = Erasure(self.database, self.storage, self.jobs)
        self.outcomes = OutcomeRecords(self.database)
        self.webhooks = WebhookRecords(self.database)
        self.audit = AuditLog(self.database)
        self.scratch = Scratch(settings)

    def check(self) -> None:
        """Raise `UnavailableError` unless the database and the storage work.

        It writes, because a database that is locked, full or read-only still reads.
        """
        with self.database.write() as connection:
            self.heartbeats.touch(connection)
        self.storage.check()

    def tidy(self) -> None:
        """Delete what is no longer wanted.

        That is what dead processes were writing, what an outage kept from being
        deleted, and what has expired.
        """
        if self.heartbeats.may_judge_others:
            self.folders.disown_dead(self.heartbeats.alive)
        self.jobs.expire()
        self.folders.sweep()
        self.scratch.sweep()
        self.log.expire()
        self.database.rescrub()
