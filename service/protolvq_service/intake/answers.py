"""Writes the replies to predictions.

They are written a chunk of rows at a time, so that memory does not grow with the reply.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import IO, NamedTuple

import numpy as np
import orjson
from protolvq.answering.cost import cost_per_row, has_known_cost
from protolvq.answering.identity import identity_of, row_number_warnings
from protolvq.answering.patients import for_groups
from protolvq.answering.prediction import ask
from protolvq.answering.query import Query
from protolvq.answering.reply import Plain, Reason
from protolvq.answering.target import Target
from protolvq.answering.traces import Trace, traces
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import Files

from protolvq_service.intake import fhir
from protolvq_service.intake.fhir_subjects import Subjects, check_ids_are_patients
from protolvq_service.intake.result_size import ResultSize
from protolvq_service.schemas.requests import PredictOrFhirRequest
from protolvq_service.settings import Settings
from protolvq_service.store.entries import Entry, as_entries

# Longer work would hold up every other caller, so it goes to a helper.
_MOST_OPERATIONS_INLINE = 5_000_000
_OPERATIONS_PER_CHUNK = 10_000_000


@dataclass(slots=True)
class Tally:
    """What the logs and the metrics need to know of a reply.

    Attributes
    ----------
    unclassified : dict
        How many objects were left unclassified, for each reason.
    entries : list of Entry
        The entries of the prediction log that are still to be committed.
    """

    ref: str
    rows: int = 0
    unclassified: dict[Reason, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)


class ReplyContext(NamedTuple):
    """What a reply depends on, besides its query and its model.

    Attributes
    ----------
    commit : callable or None
        Takes log entries as they arise. Without it, they gather in the tally.
    """

    settings: Settings
    request_id: str
    commit: Callable[[list[Entry]], None] | None = None


def is_quick(query: Query, target: Target) -> bool:
    """Tell whether the API can answer by itself, without a helper."""
    if not has_known_cost(query, target):
        return False
    return len(query.rows()) * cost_per_row(query, target) <= _MOST_OPERATIONS_INLINE


class Chunk(NamedTuple):
    """Some consecutive answers, and the same as a JSON array."""

    answers: list[Plain]
    json: bytes


class AnswerChunks:
    """The answers to a query, or for `only` one of its objects.

    Iterate to get them a chunk of rows at a time. That also counts and logs them.

    Attributes
    ----------
    answers : Answers
        The measured objects, from which the rows are made.
    identity : Identity
        What their ids are worth.
    tally : Tally
        Counts the rows that have been given so far.
    """

    def __init__(
        self,
        query: Query,
        files: Files,
        target: Target,
        context: ReplyContext,
        only: str | None = None,
    ) -> None:
        self.answers = ask(query, target, files, context.settings.batch_limits)
        self.identity = identity_of(self.answers.objects, query)
        if not self.identity.has_ids:
            self.answers.notes += row_number_warnings(self.answers.objects, target)
        if only is not None:
            names = self.answers.objects.names
            if only not in names:
                raise InvalidInputError(
                    f"The file holds no object {quoted(only)}. Send it again."
                )
            self.answers = self.answers.subset(np.array([names.index(only)]))
        self.tally = Tally(target.ref)
        self._explained = query.entries
        self._context = context
        self._size = math.ceil(_OPERATIONS_PER_CHUNK / cost_per_row(query, target))

    def _log(self, chunk: list[Plain], kept: list[Trace]) -> None:
        """Put answers into the prediction log."""
        request_id = self._context.request_id
        has_ids = self.identity.has_ids
        entries = as_entries(self.tally.ref, chunk, kept, request_id, has_ids=has_ids)
        if self._context.commit is None:
            self.tally.entries.extend(entries)
        else:
            self._context.commit(entries)

    def __iter__(self) -> Iterator[Chunk]:
        tally = self.tally
        n_objects = len(self.answers.dissimilarities)
        size = ResultSize(self._context.settings, explained=self._explained)
        if n_objects > self._size:
            size.foresee(self.answers, n_objects)
        is_logged = self.answers.target.is_logged
        kept = traces(self.answers, self.identity) if is_logged else []
        for start in range(0, n_objects, self._size):
            stop = start + self._size
            chunk = self.answers.rows(start, stop, explained=self._explained)
            as_json = orjson.dumps(chunk)
            size.add(as_json)
            tally.rows += len(chunk)
            for answer in chunk:
                reason = answer["reason"]
                if reason:
                    tally.unclassified[reason] = tally.unclassified.get(reason, 0) + 1
            if is_logged:
                self._log(chunk, kept[start:stop])
            yield Chunk(chunk, as_json)

    def one_by_one(self) -> Iterator[Plain]:
        """Give the answers singly. This too counts and logs them."""
        for chunk in self:
            yield from chunk.answers


def array_items(array: bytes, *, is_first: bool) -> bytes:
    """Strip a JSON array of its brackets, to write it as one piece of a longer one."""
    items = array[1:-1]
    return items if is_first else b"," + items


def open_object(fields: object) -> bytes:
    """Give a JSON object without its closing brace, so that more fields can follow."""
    return orjson.dumps(fields)[:-1]


def around_predictions(outline: Plain) -> tuple[bytes, bytes]:
    """Give the JSON before a reply's first prediction, and that after its last."""
    empty_reply = orjson.dumps(outline | {"predictions": []})
    # Quotes within a text are escaped, so this can only be the field itself.
    head, tail = empty_reply.split(b'"predictions":[]', 1)
    return head + b'"predictions":[', b"]" + tail


def _write_predictions(
    query: Query, files: Files, target: Target, context: ReplyContext, out: IO[bytes]
) -> Tally:
    """Write the reply to a `/predict` body as plain JSON."""
    chunks = AnswerChunks(query, files, target, context)
    has_groups = "group" in chunks.answers.objects.text
    kept_for_groups: list[Plain] = []
    head, tail = around_predictions(chunks.answers.outline())
    out.write(head)
    for number, chunk in enumerate(chunks):
        out.write(array_items(chunk.json, is_first=number == 0))
        if has_groups:
            kept_for_groups += map(for_groups, chunk.answers)
    if kept_for_groups:
        # The groups' answers follow the predictions, and need all of them.
        _, tail = around_predictions(chunks.answers.outline(kept_for_groups))
    out.write(tail)
    return chunks.tally


def _entries_by_group(
    chunks: AnswerChunks, groups: list[str], transaction: fhir.Transaction
) -> Iterator[Plain]:
    """Give a Bundle's entry for each group. They need all the objects' answers."""
    kept = [
        for_groups(answer) | {"reason_detail": answer["reason_detail"]}
        for answer in chunks.one_by_one()
    ]
    members_of = defaultdict(list)
    for group, answer in zip(groups, kept, strict=True):
        members_of[group].append(answer)
    for answer in chunks.answers.outline(kept)["groups"]:
        yield transaction.entry(answer, members_of[answer["id"]])


def _write_bundle(
    request: PredictOrFhirRequest,
    files: Files,
    target: Target,
    context: ReplyContext,
    out: IO[bytes],
) -> Tally:
    """Write the reply to a `/predict` body as a FHIR Bundle."""
    chunks = AnswerChunks(request, files, target, context)
    objects = chunks.answers.objects
    limits = context.settings.batch_limits
    check_ids_are_patients(request, files, objects, target, limits)
    subjects = Subjects(request, objects, chunks.identity)
    outline = chunks.answers.outline()
    transaction = fhir.Transaction(outline, subjects, datetime.now(UTC))
    groups = objects.text.get("group")
    if groups:
        entries = _entries_by_group(chunks, groups, transaction)
    else:
        entries = map(transaction.entry, chunks.one_by_one())

    out.write(open_object(transaction.bundle()) + b',"entry":[')
    for number, entry in enumerate(entries):
        out.write(array_items(orjson.dumps([entry]), is_first=number == 0))
    out.write(b"]}")
    return chunks.tally


def write_reply(
    request: PredictOrFhirRequest,
    files: Files,
    target: Target,
    context: ReplyContext,
    out: IO[bytes],
    *,
    as_fhir: bool,
) -> Tally:
    """Write the reply to a `/predict` body, in the form that its caller accepts."""
    if as_fhir:
        return _write_bundle(request, files, target, context, out)
    if request.fhir is not None:
        raise InvalidInputError(
            f"fhir: it needs the header Accept: {fhir.MEDIA_TYPE}, which the client's "
            "predict_fhir sends."
        )
    return _write_predictions(request, files, target, context, out)
