"""Predictions written out a stretch of rows at a time, so that memory does not grow with the answer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import orjson
from protolvq.io.source import Files
from protolvq.kinds.table import find_kind
from protolvq.model.prediction import ask
from protolvq.model.query import Query, Target
from protolvq.model.reply import Answer, Reason

from protolvq_service.settings import Settings

# Longer work would hold up every other caller, so it goes to a helper.
_MOST_MICROSECONDS_INLINE = 10_000
_MICROSECONDS_PER_STRETCH = 20_000


@dataclass(slots=True)
class Tally:
    """What the audit log and the metrics need to know of a reply."""

    ref: str
    rows: int = 0
    unclassified: dict[Reason, int] = field(default_factory=dict)


def _microseconds_per_row(query: Query, target: Target) -> float:
    """Roughly, for rows of numbers. A row's answer holds two numbers per class."""
    bundle = target.bundle
    classes, prototypes, features = len(bundle.model.classes), len(bundle.prototype_ids), bundle.feature_names or ()
    explanation = 80 + len(features) / 20 if query.explain else 0
    estimation = 1000 + prototypes**2 if query.partial else 0
    return 4 + classes / 2 + prototypes * (classes + len(features)) / 500 + explanation + estimation


def is_quick(query: Query, target: Target) -> bool:
    """Tell whether the API can answer by itself. Only rows of numbers have a cost that is known beforehand."""
    if not find_kind(target.receiver(query.kind()).kind).is_table:
        return False
    return query.count_rows() * _microseconds_per_row(query, target) <= _MOST_MICROSECONDS_INLINE


class Stretches:
    """The answers to a query. `tally` counts those given so far."""

    def __init__(self, query: Query, files: Files, target: Target, settings: Settings) -> None:
        self.answers = ask(query, target, files, settings.batch_limits)
        self.tally, self._explained = Tally(target.ref), query.entries
        self._length = math.ceil(_MICROSECONDS_PER_STRETCH / _microseconds_per_row(query, target))

    def __iter__(self) -> Iterator[list[Answer]]:
        tally = self.tally
        for start in range(0, len(self.answers.dissimilarities), self._length):
            stretch = self.answers.rows(start, start + self._length, explained=self._explained)
            tally.rows += len(stretch)
            for each in stretch:
                if reason := each["reason"]:
                    tally.unclassified[reason] = tally.unclassified.get(reason, 0) + 1
            yield stretch


def write_predictions(query: Query, files: Files, target: Target, settings: Settings, out: IO[bytes]) -> Tally:
    """Write the reply to a `/predict` body."""
    stretches = Stretches(query, files, target, settings)
    answers, for_groups = stretches.answers, list[Answer]()
    # Quotes within a text are escaped, so this can only be the field itself.
    head, tail = orjson.dumps(answers.outline()).split(b'"predictions":[]', 1)
    out.write(head + b'"predictions":[')
    for number, stretch in enumerate(stretches):
        out.write((b"," if number else b"") + orjson.dumps(stretch)[1:-1])
        if "group" in answers.objects.text:
            for each in stretch:
                each["scores"].clear()
                each.pop("explanation", None)
            for_groups += stretch
    if for_groups:
        tail = tail[:-1] + b',"groups":' + orjson.dumps(answers.outline(for_groups)["groups"]) + b"}"
    out.write(b"]" + tail)
    return stretches.tally
