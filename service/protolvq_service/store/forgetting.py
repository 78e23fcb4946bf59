"""Erases what the service holds of a patient.

Each step is whole by itself, and finds nothing to do a second time. So after a crash,
the same request finishes the work.
"""

import ast
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import orjson
import sqlalchemy as sa
from protolvq.errors import quoted

from protolvq_service.errors import NotFoundError
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import storable
from protolvq_service.store.job_records import (
    JobRecords,
    input_folder,
    mark_active_jobs,
    result_folder,
)
from protolvq_service.store.mentions import (
    file_name_mentions,
    is_distinctive,
    without_mentions,
)
from protolvq_service.store.results import StoredResult, Unwanted
from protolvq_service.store.storage import Storage
from protolvq_service.store.tables import (
    answered_forms,
    entries,
    evaluations,
    jobs,
    outcomes,
)

_STOPPED = (
    "An object of the training data was forgotten, so the job was stopped and its data "
    "deleted. Submit it again without that object."
)
_ERASED_FILE_NAME = "(erased)"
# The fields of a job, a reading or a report that hold lists of messages.
_LISTS_OF_MESSAGES = ("warnings", "found", "left_out")


def spellings(ids: Collection[str]) -> frozenset[str]:
    """Give ids as they were sent, as the log holds them, and as messages cut them."""
    in_messages = (ast.literal_eval(quoted(object_id)) for object_id in ids)
    return frozenset([*ids, *map(storable, ids), *in_messages])


def _cleared(fields: Mapping[str, Any], ids: frozenset[str]) -> dict[str, Any]:
    """Clear the ids from a record's messages and file names, at any depth."""
    cleared = dict(fields)
    for name, value in fields.items():
        if isinstance(value, dict):
            cleared[name] = _cleared(value, ids)
        elif name == "error" and isinstance(value, str):
            (cleared[name],) = without_mentions([value], ids)
        elif name in _LISTS_OF_MESSAGES and isinstance(value, list):
            cleared[name] = without_mentions(value, ids)
        elif name == "files" and isinstance(value, list):
            cleared[name] = [
                _ERASED_FILE_NAME if file_name_mentions(file_name, ids) else file_name
                for file_name in value
            ]
    return cleared


class Erasure:
    """Finds objects by their ids, wherever they rest.

    Throughout, `ids` are what `spellings` gives.
    """

    def __init__(
        self, database: Database, storage: Storage, job_records: JobRecords
    ) -> None:
        self._database = database
        self._storage = storage
        self._jobs = job_records

    def erase_from_logs(
        self, named: Collection[str], caller: Caller
    ) -> tuple[int, int]:
        """Erase the `named` objects' entries and outcomes, and count both.

        This is the first step. From its commit on, no job that is under way stores or
        logs anything more of them.
        """
        ids = set(map(storable, named))
        delete_entries = entries.delete().where(entries.c.object_id.in_(ids))
        delete_outcomes = (
            outcomes.delete()
            .where(outcomes.c.object_id.in_(ids))
            .returning(
                outcomes.c.name,
                outcomes.c.object_id,
                outcomes.c.sent_at,
                outcomes.c.label,
            )
        )
        # A digest does not show whose form it is, so all go that could confirm a guess.
        delete_digests = answered_forms.delete().where(~answered_forms.c.has_secret)
        with self._database.write() as connection:
            mark_active_jobs(connection, spellings(named))
            n_entries = connection.execute(delete_entries).rowcount
            # An outcome has a row for each version, and keeps them if withdrawn.
            erased = set(connection.execute(delete_outcomes))
            n_outcomes = sum(row.label is not None for row in erased)
            connection.execute(delete_digests)
            detail = f"{len(ids)} ids, {n_entries} entries"
            record(connection, caller.event("forget", None, detail=detail))
        return n_entries, n_outcomes

    def _trains_on(self, job_id: str, ids: frozenset[str]) -> bool:
        with suppress(NotFoundError):
            spec = orjson.loads(self._storage.get(f"{input_folder(job_id)}/order.json"))
            return not spec["ids_generated"] and not ids.isdisjoint(spec["ids"])
        # The job has just ended.
        return False

    def stop_training(self, ids: frozenset[str]) -> list[str]:
        """Fail the jobs that would make a model of these objects, and list them."""
        stopped = []
        for job_id in self._jobs.active_ids("train"):
            if self._trains_on(job_id, ids):
                job = self._jobs.fail(job_id, _STOPPED)
                if job.error == _STOPPED:
                    stopped.append(job_id)
        return stopped

    def clear_jobs(self, ids: frozenset[str]) -> int:
        """Clear the ids from jobs' messages, and count the jobs that named any."""
        texts = sa.select(jobs.c.id, jobs.c.error, jobs.c.warnings, jobs.c.reading)
        with self._database.read() as connection:
            rows = connection.execute(texts).mappings()
            affected = [row["id"] for row in rows if _cleared(dict(row), ids) != row]
        for job_id in affected:
            is_job = jobs.c.id == job_id
            with self._database.write() as connection:
                # Read again under the lock, since the job may have ended meanwhile.
                fields = connection.execute(texts.where(is_job)).one()._asdict()
                cleared = _cleared(fields, ids)
                connection.execute(jobs.update().where(is_job).values(cleared))
        return len(affected)

    def clear_evaluations(self, ids: frozenset[str]) -> int:
        """Clear the ids from saved evaluations, and count those that named any."""
        updates = []
        with self._database.read() as connection:
            for row in connection.execute(evaluations.select()).mappings():
                stored = {
                    name: orjson.loads(row[name]) for name in ("summary", "report")
                }
                cleared = _cleared(stored, ids)
                if cleared == stored:
                    continue
                is_same = [
                    evaluations.c[name] == row[name]
                    for name in ("name", "version", "evaluation", "created_at")
                ]
                values = {name: orjson.dumps(cleared[name]).decode() for name in stored}
                updates.append(evaluations.update().where(*is_same).values(values))
        for update in updates:
            with self._database.write() as connection:
                connection.execute(update)
        return len(updates)

    def erase_from_results(
        self, ids: frozenset[str], cases_of: Mapping[str, frozenset[str]]
    ) -> int:
        """Erase the objects from all batches' results, and count their answers.

        `cases_of` gives, for each version that could be read, which are its cases.
        """
        # The cases of a deleted version are unknown, and may have gone by numbers.
        possible_cases = frozenset(filter(is_distinctive, ids))
        has_files = jobs.c.finished_at.is_(None) | jobs.c.expires_at.is_not(None)
        query = sa.select(jobs.c.id, jobs.c.status, jobs.c.model, jobs.c.parts)
        query = query.where(jobs.c.kind == "batch", has_files)
        with self._database.read() as connection:
            batches = connection.execute(query).all()

        n_erased = 0
        for batch in batches:
            if batch.status in ("failed", "cancelled"):
                # Nobody can fetch these answers, and they are about to expire.
                self._storage.delete_folder(result_folder(batch.id))
                continue
            result = StoredResult(self._storage, batch.id)
            if batch.status == "succeeded":
                result.delete_partial_files()
            cases = cases_of.get(batch.model, possible_cases)
            n_erased += result.erase(batch.parts, Unwanted(ids, cases))
        return n_erased
