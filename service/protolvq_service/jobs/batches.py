"""A batch in storage: its request, the run that answers it, and its result."""

import hashlib
from collections.abc import Iterator
from typing import Literal

import orjson
from protolvq.answering.query import Target
from protolvq.runtime.context import Progress
from protolvq.workflows.batches import Batch
from pydantic import BaseModel

from protolvq_service.intake.answers import around_predictions
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.schemas.csv_text import as_csv, prediction_rows
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store import Store
from protolvq_service.store.entries import as_entries
from protolvq_service.store.job_records import input_folder, result_folder
from protolvq_service.store.registry import Ref
from protolvq_service.store.storage import Storage


class StoredBatch(BaseModel):
    """A queued batch outlives upgrades, so this is a stored format. `files` has each part's name and size."""

    format_version: Literal[1] = 1
    model: str
    pinned: bool
    shows_cases: bool
    files: dict[str, tuple[str, int]]


def save_batch(storage: Storage, job_id: str, payload: Payload, target: Target) -> str:
    """Store a payload that has been split. Gives a digest of all that it asks."""
    folder, digest = input_folder(job_id), hashlib.sha256()
    for name, path in {"request": payload.content, **payload.files}.items():
        storage.put_file(f"{folder}/{name}", path)
        with path.open("rb") as file:
            digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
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


def run_batch(store: Store, job_id: str, progress: Progress) -> list[str]:
    """Answer a batch, and give its warnings. A second run goes on from the last part that was committed."""
    storage, source, results = (
        store.storage,
        input_folder(job_id),
        result_folder(job_id),
    )
    stored = StoredBatch.model_validate_json(storage.get(f"{source}/batch.json"))
    version, bundle = store.models.find(Ref.parse(stored.model))
    target = Target(bundle, version.ref, stored.pinned, stored.shows_cases)
    query = parse_json(PredictRequest, storage.get(f"{source}/request"))
    done, request_id = store.jobs.parts_done(job_id)
    with store.scratch.folder() as folder:
        files = {name: folder / name / file for name, (file, _) in stored.files.items()}
        for name, path in files.items():
            path.parent.mkdir()
            storage.get_file(f"{source}/{name}", stored.files[name][1], path)
        batch = Batch(query, target, files, store.settings.training_limits, folder)
        for number, (answers, share, has_ids) in enumerate(batch):
            progress(share, "predicting")
            if number < done:
                continue
            rows, logged = (
                answers.rows(0, len(answers.dissimilarities), explained=query.entries),
                [],
            )
            storage.put(f"{results}/{number}.json", orjson.dumps(rows))
            if store.registry.resolve(Ref.parse(stored.model)).is_logged:
                logged = as_entries(
                    target.ref,
                    rows,
                    answers.drift_bins(),
                    request_id,
                    has_ids=has_ids,
                    batch=job_id,
                )
            store.jobs.commit_part(job_id, number, logged)
    outline = batch.outline()
    storage.put(f"{results}/reply.json", orjson.dumps(outline))
    return list(outline["warnings"])


def result(store: Store, job_id: str, *, as_table: bool) -> Iterator[bytes]:
    """Give a finished batch's reply piece by piece, as JSON or as CSV."""
    folder, count = result_folder(job_id), store.jobs.parts_done(job_id)[0]
    outline = orjson.loads(store.storage.get(f"{folder}/reply.json"))
    head, tail = around_predictions(outline)
    yield b"" if as_table else head
    for number in range(count):
        part = store.storage.get(f"{folder}/{number}.json")
        if as_table:
            header, rows = prediction_rows(
                outline | {"predictions": orjson.loads(part)}
            )
            yield as_csv(None if number else header, rows).encode()
        else:
            yield (b"," if number else b"") + part[1:-1]
    yield b"" if as_table else tail
