"""A prediction request of any length, answered a stretch of objects at a time."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protolvq.answering.answers import Answers
from protolvq.answering.patients import for_groups, group_answers
from protolvq.answering.prediction import answer, unavailable_prototypes
from protolvq.answering.query import Query, Target
from protolvq.answering.reply import Plain
from protolvq.dataset.arrays import Ints
from protolvq.dataset.ids import check_names
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError
from protolvq.io.pieces import Piece, pieces
from protolvq.io.source import FileLimits, Files
from protolvq.kinds.table import KINDS

_ROWS_OF_NUMBERS, _OTHER_ROWS = 5000, 250
_MOST_WARNINGS = 50


class Stretch(NamedTuple):
    """`share` of the batch is done after it. Without `has_ids`, the answers' ids are positions in the whole."""

    answers: Answers
    share: float
    has_ids: bool


class Batch:
    """Iterate to get the stretches. `outline` then gives the rest of the reply.

    A large table with one object in each row is never in memory as a whole. Its pieces are written to `scratch`.
    """

    def __init__(
        self,
        query: Query,
        target: Target,
        files: Files,
        limits: FileLimits,
        scratch: Path,
    ) -> None:
        self._query, self._target, self._files, self._limits = (
            query,
            target,
            files,
            limits,
        )
        self._kind, self._piece = query.kind(files), scratch / "piece"
        self._unavailable = unavailable_prototypes(query, target)
        self._warnings: dict[str, list[tuple[int, int]]] = {}
        self._count, self._for_groups, self._groups = 0, list[Plain](), list[str]()

    def _read(self, piece: Piece) -> Dataset:
        self._piece.write_bytes(piece.content)
        return self._query.read(self._target, {self._kind: self._piece}, self._limits)

    def _start(self, found: Iterator[Piece]) -> Dataset | None:
        """The objects of a file's first lines, if those show that each line is one object."""
        query = self._query
        stands_alone = set(self._files) == {self._kind} and not (
            query.ids or query.groups or query.group_column or query.covariates
        )
        if not stands_alone or (piece := next(found, None)) is None:
            return None
        with suppress(InvalidInputError):
            start = self._read(piece)
            lines = (
                1
                if piece.content.startswith((b"\x93NUMPY", b"PAR1"))
                else piece.content.count(b"\n")
            )
            if 0.6 * lines < len(start.values) <= lines:
                return start
        return None

    def _datasets(self) -> Iterator[tuple[Dataset, float]]:
        can_cut = self._kind in self._files and KINDS[self._kind].is_one_per_line
        found = pieces(self._files[self._kind], self._limits) if can_cut else iter(())
        if (start := self._start(found)) is None:
            yield self._query.read(self._target, self._files, self._limits), 1
            return
        yield start, 0
        count = len(start.values)
        for piece in found:
            try:
                objects = self._read(piece)
            except InvalidInputError as error:
                raise type(error)(_renumbered(str(error), piece.skipped)) from None
            head = objects.subset(range(min(count, len(objects.values))))
            if (head.ids, head.columns, repr(head.values.tolist())) != (
                start.ids,
                start.columns,
                repr(start.values.tolist()),
            ):
                raise InvalidInputError(
                    f"{self._kind} file: after row {self._count} it reads differently than at its start, in its "
                    "decimal sign, its encoding or its column of ids. Write it in one way, and name id_column."
                )
            yield objects.subset(range(count, len(objects.values))), piece.share

    def check(self) -> None:
        """Refuse what can be seen without reading much."""
        if sum(path.stat().st_size for path in self._files.values()) < 1 << 21:
            with closing(iter(self)) as stretches:
                next(stretches)

    def __iter__(self) -> Generator[Stretch, None, None]:
        is_light = not self._query.explain and KINDS[self._kind].is_one_per_line
        step, before = _ROWS_OF_NUMBERS if is_light else _OTHER_ROWS, 0.0
        seen: Ints = np.empty(0, np.int64)
        for objects, share in self._datasets():
            size, seen = len(objects.values), _with_new_ids(seen, objects.ids or [])
            for start in range(0, size, step):
                part = objects.subset(range(start, min(start + step, size)))
                rows = self._count + 1, self._count + len(part.values)
                part = replace(
                    part,
                    ids=part.ids
                    or [str(number - 1) for number in range(rows[0], rows[1] + 1)],
                )
                answers = answer(
                    part,
                    self._target,
                    self._query.unclassified_below,
                    self._unavailable,
                )
                self._note(answers, rows)
                yield Stretch(
                    answers,
                    before + (share - before) * (start + len(part.values)) / size,
                    objects.ids is not None,
                )
            before = share

    def _note(self, answers: Answers, rows: tuple[int, int]) -> None:
        self._count, self._outline = rows[1], answers.outline()
        for warning in answers.warnings:
            if warning in self._warnings or len(self._warnings) < _MOST_WARNINGS:
                self._warnings.setdefault(warning, []).append(rows)
        if groups := answers.objects.text.get("group"):
            self._groups += groups
            self._for_groups += [
                for_groups(each) for each in answers.rows(0, len(groups))
            ]

    def outline(self) -> Plain:
        """Give the reply, less its predictions. A warning that is not about all objects says which it is about."""
        warnings = [
            warning
            if sum(last - first + 1 for first, last in spans) == self._count
            else f"Among objects {spans[0][0]} to {spans[-1][1]}: {warning}"
            for warning, spans in self._warnings.items()
        ]
        reply = self._outline | {"warnings": warnings}
        if self._groups:
            model, below = self._target.bundle.model, self._query.unclassified_below
            reply["groups"] = group_answers(
                model, self._for_groups, self._groups, below
            )
        return reply


def _with_new_ids(seen: Ints, ids: list[str]) -> Ints:
    """Refuse an id that an earlier piece had. Sorted hashes take eight bytes for each, however long the file."""
    new = np.fromiter(map(hash, ids), np.int64, len(ids))
    if (
        len(seen)
        and (again := seen.take(np.searchsorted(seen, new), mode="clip") == new).any()
    ):
        check_names([ids[row] for row in np.flatnonzero(again)] * 2, "ids")
    new.sort()
    return np.insert(seen, np.searchsorted(seen, new), new)


def _renumbered(message: str, skipped: int) -> str:
    return re.sub(
        r"(?<=\bline )\d+", lambda found: str(int(found[0]) + skipped), message
    )
