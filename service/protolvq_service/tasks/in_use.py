"""Batches, outcomes and the monitor."""

from datetime import datetime
from pathlib import Path

from protolvq.dataset.labels import absent_labels, encode_as
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, quoted
from protolvq.evaluation.monitor_types import Monitor
from protolvq.io.source import naming

from protolvq_service.errors import ConflictError
from protolvq_service.intake.payload import Payload, open_payload, split
from protolvq_service.jobs import monitoring
from protolvq_service.schemas.in_use import OutcomesReceipt, OutcomesRequest, PeriodName
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.audit import Caller
from protolvq_service.store.job_records import Submission
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def submit_batch(shows_cases: bool, payload: Payload, job_id: str) -> Submission:
    """Pin a batch's version, refuse what is plainly wrong, and store it for a job."""
    from protolvq.workflows.batches import Batch

    from protolvq_service.jobs.batches import save_batch

    store, payload = own_store(), split(payload)[0]
    request, files = open_payload(PredictRequest, payload)
    target = load_target(ref := Ref.parse(request.model), shows_cases=shows_cases)
    Batch(
        request, target, files, store.settings.training_limits, payload.content.parent
    ).check()
    return Submission(
        job_id,
        ref.name,
        save_batch(store.storage, job_id, payload, target),
        [],
        None,
        model=target.ref,
    )


def _from_file(
    path: Path, request: OutcomesRequest
) -> tuple[dict[str, str | None], int]:
    """The labels by id, and how many rows have none yet."""
    from protolvq.io.metadata import read_metadata

    with naming("labels"):
        table = read_metadata(
            path,
            {"label": request.label_column},
            id_column=request.id_column,
            limits=own_store().settings.training_limits,
        )
        if table.ids is None:
            raise InvalidInputError(
                "it has no column of ids, and outcomes are joined by id. Name it in id_column."
            )
        blank, found = absent_labels(table.text["label"]), dict[str, str | None]()
        for name, label in zip(table.ids, table.text["label"], strict=True):
            if (
                label not in blank
                and str(found.setdefault(name, label)).casefold() != label.casefold()
            ):
                raise InvalidInputError(
                    f"{quoted(name)} is both {quoted(found[name])} and {quoted(label)}. Keep one row."
                )
    return found, sum(label in blank for label in table.text["label"])


def add_outcomes(payload: Payload, name: str, caller: Caller) -> OutcomesReceipt:
    """Check true classes against those of the name's versions, and keep them."""
    store, (request, files) = own_store(), open_payload(OutcomesRequest, payload)
    store.registry.resolve(Ref(name))
    if store.log.state(name).keep_days is None:
        raise ConflictError(
            f"{name} has no log to join outcomes to. An admin starts it: PUT /models/{name}/logging."
        )
    if not files and request.labels is None:
        raise InvalidInputError(
            'labels: they are missing. Send {"labels": {"id": "class"}}, or a file as labels.'
        )
    given = {
        key: None if label is None else as_text(label)
        for key, label in (request.labels or {}).items()
    }
    given, pending = _from_file(files["labels"], request) if files else (given, 0)
    # Oldest first, so that the latest version's spelling wins.
    classes = [
        each
        for info in reversed(store.registry.page(1000, 0, name).models)
        for each in info.classes
    ]
    classes = list(dict.fromkeys(reversed(classes)))[::-1]
    said = sorted({each for each in given.values() if each is not None})
    spelled = dict(
        zip(
            said,
            (classes[code] for code in encode_as(said, classes, "labels")),
            strict=True,
        )
    )
    labels = {
        key: None if label is None else spelled[label] for key, label in given.items()
    }
    return store.outcomes.save(name, labels, pending, caller)


def monitor(
    ref: Ref, since: datetime | None, until: datetime | None, period: PeriodName
) -> Monitor:
    """Sum up a version's log."""
    return monitoring.monitor(own_store(), ref, since, until, period)
