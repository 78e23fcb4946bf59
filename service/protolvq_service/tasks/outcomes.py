"""Reads true classes from a request, and checks them before they join the log."""

from pathlib import Path
from typing import NamedTuple

from protolvq.answering.dictionary import label_entry
from protolvq.answering.times import check_times_suit, time_entry
from protolvq.dataset.decoding import class_names, recoded_cells
from protolvq.dataset.dictionary import Column
from protolvq.dataset.ids import counts_rows
from protolvq.dataset.labels import absent_labels, encode_as
from protolvq.dataset.objects import as_text
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.columns import is_numbered
from protolvq.io.id_column import are_row_numbers
from protolvq.io.source import errors_about
from protolvq.screening.follow_up import read_times

from protolvq_service.errors import ConflictError
from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.schemas.in_use import OutcomesReceipt, OutcomesRequest
from protolvq_service.store.audit import Caller
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import helper_store, load_target

# Outcomes are checked against the classes of so many of a name's latest versions.
_MOST_VERSIONS = 1000
_ONLY_ROW_NUMBERS = (
    "the ids only number the rows, and every file has a row 1, so they cannot show "
    "which answers are meant. Give the patients' or samples' own ids in a column "
    "called id, both when you predict and here."
)


class _Sent(NamedTuple):
    """A request's labels and times by id, and how many rows have no label yet."""

    labels: dict[str, str | None]
    times: dict[str, str]
    n_pending: int


def _check_file_ids(ids: list[str], reading: Reading, *, is_chosen: bool) -> None:
    """Refuse a file whose ids are row numbers."""
    has_header = not is_numbered(reading.label_column or "")
    heading = reading.id_column if has_header else None
    if ids and are_row_numbers(ids, heading, is_chosen=is_chosen):
        raise InvalidInputError(_ONLY_ROW_NUMBERS)


def _check_no_positions(name: str, ids: list[str]) -> None:
    """Refuse 0, 1, 2... under any heading, unless the log has a patient 0.

    A reply gives these to objects without ids, and they could pass for patients'.
    """
    are_positions = len(ids) > 1 and ids[0] == "0" and counts_rows(ids)
    if are_positions and not helper_store().outcomes.knows(name, "0"):
        raise InvalidInputError(f"labels: {_ONLY_ROW_NUMBERS}")


def _from_file(
    path: Path, request: OutcomesRequest, classes: list[str], entry: Column
) -> _Sent:
    """Read a file of outcomes."""
    from protolvq.io.dictionaries import brought_dictionary
    from protolvq.io.metadata import read_metadata

    limits = helper_store().settings.training_limits
    codes = [value.code for value in entry.values]
    roles = {"label": request.label_column}
    if request.time_column is not None:
        roles["time"] = request.time_column
    times = _own_times(request)
    with errors_about("labels"):
        table = read_metadata(
            path,
            roles,
            id_column=request.id_column,
            limits=limits,
            classes=[*classes, *codes],
        )
        if table.ids is None:
            raise InvalidInputError(
                "it has no column of ids, and outcomes are joined by id. "
                "Name it in id_column."
            )
        _check_file_ids(table.ids, table.reading, is_chosen=bool(request.id_column))
        own = brought_dictionary(path, limits).get(table.reading.label_column or "")
        cells = class_names(recoded_cells(table.text["label"], own, entry), entry)
        absent = absent_labels(cells)
        labels: dict[str, str | None] = {}
        n_pending = 0
        for row, (object_id, label) in enumerate(zip(table.ids, cells, strict=True)):
            if label in absent:
                n_pending += 1
                continue
            if not object_id:
                raise InvalidInputError(
                    f"a row with the label {quoted(label)} has no id. Fill it in, or "
                    "leave the row out."
                )
            first_label = str(labels.setdefault(object_id, label))
            if first_label.casefold() != label.casefold():
                raise InvalidInputError(
                    f"{quoted(object_id)} is both {quoted(first_label)} and "
                    f"{quoted(label)}. Keep one row."
                )
            if "time" in table.text:
                time = table.text["time"][row]
                if times.setdefault(object_id, time) != time:
                    raise InvalidInputError(
                        f"{quoted(object_id)} has two times of follow-up. Keep one row."
                    )
    return _Sent(labels, times, n_pending)


def _classes_of(name: str) -> list[str]:
    """List the classes of a name's versions, each in the place where it last occurs.

    The oldest version comes first, so that the latest version's spelling wins.
    """
    newest_first = helper_store().registry.page(_MOST_VERSIONS, 0, name).models
    backwards = [label for info in newest_first for label in reversed(info.classes)]
    return list(reversed(dict.fromkeys(backwards)))


def _own_times(request: OutcomesRequest) -> dict[str, str]:
    return {name: as_text(time) for name, time in (request.times or {}).items()}


def _from_body(request: OutcomesRequest, entry: Column) -> _Sent:
    if request.labels is None:
        raise InvalidInputError(
            'labels: they are missing. Send {"labels": {"id": "class"}}, or a file as '
            "labels."
        )
    labels = {
        object_id: None if label is None else as_text(label)
        for object_id, label in request.labels.items()
    }
    return _Sent(_by_meaning(labels, entry), _own_times(request), n_pending=0)


def _by_meaning(labels: dict[str, str | None], entry: Column) -> dict[str, str | None]:
    """Spell codes as their classes. A code for a gap takes an outcome back."""
    given = [label for label in labels.values() if label]
    name_of = dict(zip(given, class_names(given, entry), strict=True))
    return {
        object_id: (name_of[label] or None) if label else label
        for object_id, label in labels.items()
    }


def _spelled_as(
    classes: list[str], labels: dict[str, str | None]
) -> dict[str, str | None]:
    """Respell each label as the class that it means, or refuse it."""
    distinct = sorted({label for label in labels.values() if label is not None})
    codes = encode_as(distinct, classes, "labels")
    class_of = {
        label: classes[code] for label, code in zip(distinct, codes, strict=True)
    }
    return {
        object_id: None if label is None else class_of[label]
        for object_id, label in labels.items()
    }


def add_outcomes(payload: Payload, name: str, caller: Caller) -> OutcomesReceipt:
    """Check true classes against those of the name's versions, and keep them."""
    store = helper_store()
    request, files = open_payload(OutcomesRequest, payload)
    if request.answered_before and request.returning not in (None, "latest"):
        raise InvalidInputError(
            "returning: answered_before already says which visit is meant. Keep one."
        )
    # This refuses a name that does not exist.
    store.registry.resolve(Ref(name))
    if store.log.state(name).keep_days is None:
        raise ConflictError(
            f"{name} has no log to join outcomes to. "
            "An admin starts it on the model's page, or with "
            f"PUT /models/{name}/logging."
        )
    target = load_target(Ref(name), shows_cases=False)
    bundle = target.bundle
    has_times = request.times is not None or request.time_column is not None
    classes = bundle.endpoint.labels if bundle.endpoint else _classes_of(name)
    entry = label_entry(bundle)
    if files:
        sent = _from_file(files["labels"], request, classes, entry)
    else:
        sent = _from_body(request, entry)
    labels = _spelled_as(classes, sent.labels)

    # An outcome can be withdrawn without a time.
    followed = [object_id for object_id, label in labels.items() if label is not None]
    if followed or has_times:
        check_times_suit(bundle, target.ref, has_times=has_times)
    times = {}
    if has_times:
        cells = [sent.times.get(object_id, "") for object_id in followed]
        read = read_times(cells, followed, time_entry(bundle, request.time_column))
        times = dict(zip(followed, read.tolist(), strict=True))

    _check_no_positions(name, list(labels))
    return store.outcomes.save(
        name,
        labels,
        caller,
        times=times,
        pending=sent.n_pending,
        returning=request.returning,
        answered_before=request.answered_before,
    )
