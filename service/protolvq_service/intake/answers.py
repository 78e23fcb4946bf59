"""Predictions written out a stretch of rows at a time, so that memory does not grow with the answer."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import IO, NamedTuple

import numpy as np
import orjson
from protolvq.answering.cost import cost_per_row, has_known_cost
from protolvq.answering.patients import for_groups
from protolvq.answering.prediction import ask
from protolvq.answering.query import Query, Target
from protolvq.answering.reply import Plain, Reason
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import Files

from protolvq_service.intake import fhir
from protolvq_service.settings import Settings
from protolvq_service.store.entries import Entry, as_entries

# Longer work would hold up every other caller, so it goes to a helper.
_MOST_OPERATIONS_INLINE = 5_000_000
_OPERATIONS_PER_STRETCH = 10_000_000


@dataclass(slots=True)
class Tally:
    """What the logs and the metrics need to know of a reply. `entries` are still to be committed."""

    ref: str
    rows: int = 0
    unclassified: dict[Reason, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)


class Asker(NamedTuple):
    """What a reply depends on besides its query. With `commit`, log entries are handed over as they arise."""

    settings: Settings
    request_id: str
    commit: Callable[[list[Entry]], None] | None = None


def is_quick(query: Query, target: Target) -> bool:
    """Tell whether the API can answer by itself, without a helper."""
    if not has_known_cost(query, target):
        return False
    return len(query.rows()) * cost_per_row(query, target) <= _MOST_OPERATIONS_INLINE


class Stretches:
    """The answers to a query, or for `only` one of its objects. `tally` counts those given so far."""

    def __init__(
        self,
        query: Query,
        files: Files,
        target: Target,
        asker: Asker,
        only: str | None = None,
    ) -> None:
        self.answers = ask(query, target, files, asker.settings.batch_limits)
        if only is not None:
            if only not in (names := self.answers.objects.names):
                raise InvalidInputError(
                    f"The file holds no object {quoted(only)}. Send it again."
                )
            self.answers = self.answers.subset(np.array([names.index(only)]))
        self.tally, self._explained, self._asker = (
            Tally(target.ref),
            query.entries,
            asker,
        )
        self._length = math.ceil(_OPERATIONS_PER_STRETCH / cost_per_row(query, target))

    def log(self, answers: list[Plain], bins: np.ndarray) -> None:
        """Put answers into the prediction log."""
        tally, has_ids = self.tally, self.answers.objects.ids is not None
        new = as_entries(
            tally.ref, answers, bins, self._asker.request_id, has_ids=has_ids
        )
        (self._asker.commit or tally.entries.extend)(new)

    def __iter__(self) -> Iterator[list[Plain]]:
        tally, bins = (
            self.tally,
            self.answers.drift_bins() if self.answers.target.is_logged else None,
        )
        for start in range(0, len(self.answers.dissimilarities), self._length):
            stretch = self.answers.rows(
                start, start + self._length, explained=self._explained
            )
            tally.rows += len(stretch)
            for each in stretch:
                if reason := each["reason"]:
                    tally.unclassified[reason] = tally.unclassified.get(reason, 0) + 1
            if bins is not None:
                self.log(stretch, bins[start : start + self._length])
            yield stretch


def around_predictions(outline: Plain) -> tuple[bytes, bytes]:
    """Give the JSON that stands before a reply's first prediction, and after its last."""
    # Quotes within a text are escaped, so this can only be the field itself.
    head, tail = orjson.dumps(outline | {"predictions": []}).split(
        b'"predictions":[]', 1
    )
    return head + b'"predictions":[', b"]" + tail


def write_predictions(
    query: Query, files: Files, target: Target, asker: Asker, out: IO[bytes]
) -> Tally:
    """Write the reply to a `/predict` body."""
    stretches, kept = Stretches(query, files, target, asker), list[Plain]()
    head, tail = around_predictions(stretches.answers.outline())
    out.write(head)
    for number, stretch in enumerate(stretches):
        out.write((b"," if number else b"") + orjson.dumps(stretch)[1:-1])
        if "group" in stretches.answers.objects.text:
            kept += map(for_groups, stretch)
    out.write(around_predictions(stretches.answers.outline(kept))[1] if kept else tail)
    return stretches.tally


def write_bundle(
    query: Query, files: Files, target: Target, asker: Asker, out: IO[bytes]
) -> Tally:
    """Write the reply to a `/predict` body as a FHIR Bundle."""
    stretches, now = Stretches(query, files, target, asker), datetime.now(UTC)
    outline, has_ids = (
        stretches.answers.outline(),
        stretches.answers.objects.ids is not None,
    )
    out.write(orjson.dumps(fhir.bundle(now))[:-1] + b',"entry":[')
    for number, stretch in enumerate(stretches):
        entries = [fhir.entry(each, outline, now, has_id=has_ids) for each in stretch]
        out.write((b"," if number else b"") + orjson.dumps(entries)[1:-1])
    out.write(b"]}")
    return stretches.tally
