"""A batch in storage: its request, and the run that answers it."""

import hashlib
from pathlib import Path
from typing import Literal

import orjson
from protolvq.answering.query import Query
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.answering.traces import traces
from protolvq.model.bundle import Bundle
from protolvq.runtime.context import Progress
from protolvq.workflows.batches import Batch, Chunk
from pydantic import BaseModel

from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.intake.result_size import ResultSize
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.settings import Settings
from protolvq_service.store import Store
from protolvq_service.store.entries import Entry, as_entries
from protolvq_service.store.job_records import input_folder
from protolvq_service.store.marks import Marks
from protolvq_service.store.registry import Ref
from protolvq_service.store.results import (
    StoredResult,
    Unwanted,
    outline_without,
    part_without,
)
from protolvq_service.store.storage import Storage


class StoredBatch(BaseModel):
    """What a queued batch needs besides its request.

    It outlives upgrades, so this is a stored format.

    Attributes
    ----------
    files : dict
        For each uploaded part, its file's name and size.
    """

    format_version: Literal[1] = 1
    model: str
    pinned: bool
    shows_cases: bool
    files: dict[str, tuple[str, int]]


def check_batch(
    query: Query, target: Target, payload: Payload, settings: Settings
) -> None:
    """Refuse what can be seen without reading much, such as too large a result."""
    scratch = payload.content.parent
    files = dict(payload.files)
    chunk = Batch(query, target, files, settings.training_limits, scratch).first_chunk()
    if chunk is not None:
        size = ResultSize(settings, explained=query.entries)
        size.foresee(chunk.answers, chunk.n_remaining)


def save_batch(storage: Storage, job_id: str, payload: Payload, target: Target) -> str:
    """Store a payload that has been split, and give a digest of all that it asks."""
    folder = input_folder(job_id)
    digest = hashlib.sha256()
    parts = {"request": payload.content, **payload.files}
    for name, path in parts.items():
        storage.put_file(f"{folder}/{name}", path)
        with path.open("rb") as file:
            file_digest = hashlib.file_digest(file, "sha256").digest()
        digest.update(name.encode() + file_digest)
    files = {
        name: (path.name, path.stat().st_size) for name, path in payload.files.items()
    }
    stored = StoredBatch(
        model=target.ref,
        pinned=target.pinned,
        shows_cases=target.shows_cases,
        files=files,
    )
    storage.put(f"{folder}/batch.json", stored.model_dump_json().encode())
    return digest.hexdigest()


def _fetch_files(
    storage: Storage, job_id: str, stored: StoredBatch, scratch: Path
) -> dict[str, Path]:
    """Copy a batch's uploads from the storage into the folder `scratch`."""
    files = {}
    for name, (file_name, size) in stored.files.items():
        path = scratch / name / file_name
        path.parent.mkdir()
        storage.get_file(f"{input_folder(job_id)}/{name}", size, path)
        files[name] = path
    return files


def _log_entries(
    store: Store, job_id: str, request_id: str, chunk: Chunk, rows: list[Plain]
) -> list[Entry]:
    """Give a chunk's entries for the prediction log, if that is on at this moment."""
    ref = chunk.answers.target.ref
    if not store.registry.resolve(Ref.parse(ref)).is_logged:
        return []
    kept = traces(chunk.answers, chunk.identity)
    has_ids = chunk.identity.has_ids
    return as_entries(ref, rows, kept, request_id, has_ids=has_ids, batch=job_id)


def _unwanted(marks: Marks, bundle: Bundle) -> Unwanted:
    """Give who must leave a running batch's result. Generated ids name no patient."""
    named_cases = [] if bundle.ids_generated else bundle.prototype_ids
    return Unwanted(marks, frozenset(name for name in named_cases if name in marks))


def _store_part(
    store: Store,
    job_id: str,
    number: int,
    chunk: Chunk,
    rows: list[Plain],
    entries: list[Entry],
) -> None:
    """Store and log a chunk's answers, and again if someone is forgotten meanwhile."""
    result = StoredResult(store.storage, job_id)
    has_ids = chunk.identity.has_ids
    if number == 0:
        result.put_has_ids(has_ids)
    while True:
        marks = store.jobs.marks(job_id)
        unwanted = _unwanted(marks, chunk.answers.target.bundle)
        part = part_without(rows, unwanted, has_ids=has_ids)
        result.put_part(number, orjson.dumps(part))
        logged = [entry for entry in entries if entry.object_id not in marks]
        if store.jobs.commit_part(job_id, number, logged, marks):
            return


def _store_outline(store: Store, job_id: str, outline: Plain) -> None:
    """Store the rest of the reply, and again if someone is forgotten meanwhile."""
    result = StoredResult(store.storage, job_id)
    heeded = None
    while (marks := store.jobs.marks(job_id)) != heeded:
        result.put_outline(outline_without(outline, marks))
        heeded = marks


def run_batch(store: Store, job_id: str, progress: Progress) -> list[str]:
    """Answer a batch, and give its warnings.

    Each chunk's answers are stored as one part of the result. A second run goes on from
    the last part that was committed.
    """
    storage = store.storage
    inputs = input_folder(job_id)
    stored = StoredBatch.model_validate_json(storage.get(f"{inputs}/batch.json"))
    version, bundle = store.models.find(Ref.parse(stored.model))
    target = Target(
        bundle, version.ref, stored.pinned, stored.shows_cases, version.is_logged
    )
    query = parse_json(PredictRequest, storage.get(f"{inputs}/request"))
    n_done, request_id = store.jobs.parts_done(job_id)
    size = ResultSize(store.settings, explained=query.entries)
    result = StoredResult(storage, job_id)
    result.delete_partial_files()

    with store.scratch.folder() as scratch:
        files = _fetch_files(storage, job_id, stored, scratch)
        batch = Batch(query, target, files, store.settings.training_limits, scratch)
        for number, chunk in enumerate(batch):
            progress(chunk.share, "predicting")
            if number < n_done:
                size.add(result.part(number))
                continue
            size.foresee(chunk.answers, chunk.n_remaining)
            n_rows = len(chunk.answers.dissimilarities)
            rows = chunk.answers.rows(0, n_rows, explained=query.entries)
            size.add(orjson.dumps(rows))
            entries = _log_entries(store, job_id, request_id, chunk, rows)
            _store_part(store, job_id, number, chunk, rows, entries)

    outline = batch.outline()
    size.add(orjson.dumps(outline))
    _store_outline(store, job_id, outline)
    return list(outline["warnings"])
