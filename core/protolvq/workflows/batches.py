"""A prediction request of any length, answered a chunk of objects at a time."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protolvq.answering.answers import Answers
from protolvq.answering.identity import Identity, identity_of, row_number_warnings
from protolvq.answering.patients import for_groups, group_answers
from protolvq.answering.prediction import answer, unavailable_prototypes
from protolvq.answering.query import Query
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.dataset.arrays import Ints
from protolvq.dataset.ids import check_names
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError
from protolvq.io.pieces import Piece, count_rows, pieces
from protolvq.io.source import FileLimits, Files
from protolvq.kinds.table import KINDS

# Objects in a chunk. Explanations and raw samples take far longer than a table's rows.
_LIGHT_CHUNK = 5000
_HEAVY_CHUNK = 250
_MOST_WARNINGS = 50
_MOST_BYTES_CHECKED_AT_ONCE = 1 << 21
# Titles and blank lines aside, such a table has one object for each line.
_FEWEST_OBJECTS_PER_LINE = 0.6
# How NumPy's and Parquet's files start. Their first piece holds one row.
_BINARY_SIGNATURES = (b"\x93NUMPY", b"PAR1")


class Chunk(NamedTuple):
    """The answers for some consecutive objects.

    Attributes
    ----------
    share : float
        How much of the batch is done after it.
    identity : Identity
        What the answers' ids are worth. It is the same for the whole batch.
    n_remaining : int
        The objects of this chunk and of all later ones. It is an estimate where a text
        is read in pieces.
    """

    answers: Answers
    share: float
    identity: Identity
    n_remaining: int


class Batch:
    """Iterate to get the chunks. `outline` then gives the rest of the reply.

    A large table with one object in each row is never in memory as a whole. It is cut
    into pieces, which are written to the folder `scratch` and read one at a time.
    """

    def __init__(
        self,
        query: Query,
        target: Target,
        files: Files,
        limits: FileLimits,
        scratch: Path,
    ) -> None:
        self._query = query
        self._target = target
        self._files = files
        self._limits = limits
        self._kind = query.kind(files)
        self._piece_path = scratch / "piece"
        self._unavailable = unavailable_prototypes(query, target)
        # The objects of a file that is read in pieces, as its lines suggest.
        self._n_foreseen = 0
        # What the chunks so far have left for the outline.
        self._n_answered = 0
        self._rows_by_warning: dict[str, list[range]] = {}
        self._n_unlisted_warnings = 0
        self._groups: list[str] = []
        self._answers_for_groups: list[Plain] = []

    def first_chunk(self) -> Chunk | None:
        """Answer the first objects, unless that means reading a large file whole."""
        n_bytes = sum(path.stat().st_size for path in self._files.values())
        if n_bytes < _MOST_BYTES_CHECKED_AT_ONCE:
            with closing(iter(self)) as chunks:
                return next(chunks)
        head = self._head(next(self._pieces(), None))
        if head is None:
            return None
        identity = identity_of(head, self._query)
        return Chunk(self._answer(head), 0, identity, self._n_foreseen)

    def __iter__(self) -> Generator[Chunk, None, None]:
        is_light = not self._query.explain and KINDS[self._kind].is_one_per_line
        chunk_size = _LIGHT_CHUNK if is_light else _HEAVY_CHUNK
        seen_ids: Ints = np.empty(0, np.int64)
        share_before = 0.0
        identity = None
        for objects, share_after in self._datasets():
            seen_ids = _with_new_ids(seen_ids, objects.ids or [])
            if identity is None:
                # Only the first piece shows where a count begins.
                identity = identity_of(objects, self._query)
            if not identity.has_ids:
                objects = objects.with_notes(row_number_warnings(objects, self._target))
            size = len(objects.values)
            for start in range(0, size, chunk_size):
                stop = min(start + chunk_size, size)
                n_remaining = max(size - start, self._n_foreseen - self._n_answered)
                answers = self._answer(objects.subset(range(start, stop)))
                share = share_before + (share_after - share_before) * stop / size
                yield Chunk(answers, share, identity, n_remaining)
            share_before = share_after

    def _answer(self, objects: Dataset) -> Answers:
        """Answer the next objects, and keep what the outline needs of them."""
        rows = range(self._n_answered, self._n_answered + len(objects.values))
        if not objects.ids:
            objects = replace(objects, ids=[str(row) for row in rows])
        answers = answer(
            objects, self._target, self._query.unclassified_below, self._unavailable
        )
        self._n_answered = rows.stop
        self._outline = answers.outline()
        for warning in answers.warnings:
            has_room = len(self._rows_by_warning) < _MOST_WARNINGS
            if has_room or warning in self._rows_by_warning:
                self._rows_by_warning.setdefault(warning, []).append(rows)
            else:
                self._n_unlisted_warnings += 1
        groups = answers.objects.text.get("group")
        if groups:
            self._groups += groups
            self._answers_for_groups += map(for_groups, answers.rows(0, len(groups)))
        return answers

    def outline(self) -> Plain:
        """Give the reply, less its predictions.

        A warning that is not about all objects says which it is about.
        """
        warnings = []
        for warning, spans in self._rows_by_warning.items():
            if sum(map(len, spans)) == self._n_answered:
                warnings.append(warning)
            else:
                first = spans[0].start + 1
                last = spans[-1].stop
                warnings.append(f"Among objects {first} to {last}: {warning}")
        if self._n_unlisted_warnings:
            warnings.append(
                f"Further warnings are not listed: {self._n_unlisted_warnings}, about "
                "later objects. Each answer still has its own flags."
            )
        reply = self._outline | {"warnings": warnings}
        if self._groups:
            reply["groups"] = group_answers(
                self._target.bundle.model,
                self._answers_for_groups,
                self._groups,
                self._query.unclassified_below,
            )
        return reply

    def _datasets(self) -> Iterator[tuple[Dataset, float]]:
        """Read the objects whole or in pieces, each with the share read so far."""
        remaining = self._pieces()
        head = self._head(next(remaining, None))
        if head is None:
            yield self._query.read(self._target, self._files, self._limits), 1
            return
        yield head, 0
        for piece in remaining:
            yield self._after_head(piece, head), piece.share

    def _pieces(self) -> Iterator[Piece]:
        """Cut the file of objects, unless something must be joined to all of them."""
        query = self._query
        is_only_file = set(self._files) == {self._kind}
        has_groups = query.groups or query.group_column
        must_join = query.ids or has_groups or query.covariates or query.has_totals()
        if is_only_file and not must_join and KINDS[self._kind].is_one_per_line:
            return pieces(self._files[self._kind], self._limits)
        return iter(())

    def _read(self, piece: Piece) -> Dataset:
        self._piece_path.write_bytes(piece.content)
        files = {self._kind: self._piece_path}
        return self._query.read(self._target, files, self._limits)

    def _head(self, first: Piece | None) -> Dataset | None:
        """Read a file's first lines, if they show that each line is one object.

        They then also show how many objects the file holds.
        """
        if first is None:
            return None
        try:
            head = self._read(first)
        except InvalidInputError:
            # The whole file may still be sound. If not, it gives the better message.
            return None
        is_binary = first.content.startswith(_BINARY_SIGNATURES)
        n_lines = 1 if is_binary else first.content.count(b"\n")
        if _FEWEST_OBJECTS_PER_LINE * n_lines < len(head.values) <= n_lines:
            n_rows = count_rows(self._files[self._kind])
            self._n_foreseen = n_rows * len(head.values) // n_lines
            return head
        return None

    def _after_head(self, piece: Piece, head: Dataset) -> Dataset:
        """Read a piece's own objects.

        Every piece starts with the file's first lines again. If those read as they did
        alone, then the piece was understood in the same way.
        """
        try:
            objects = self._read(piece)
        except InvalidInputError as error:
            raise error.reworded(_renumbered(str(error), piece.skipped)) from None
        n_repeated = min(len(head.values), len(objects.values))
        if not _are_same(objects.subset(range(n_repeated)), head):
            raise InvalidInputError(
                f"{self._kind} file: after row {self._n_answered} it reads differently "
                "than at its start, in its decimal sign, its encoding or its column of "
                "ids. Write it in one way, and name id_column."
            )
        return objects.subset(range(n_repeated, len(objects.values)))


def _are_same(first: Dataset, second: Dataset) -> bool:
    if first.ids != second.ids or first.columns != second.columns:
        return False
    # As text, a gap equals a gap.
    return repr(first.values.tolist()) == repr(second.values.tolist())


def _with_new_ids(seen: Ints, ids: list[str]) -> Ints:
    """Add ids to the sorted hashes of those `seen`, and refuse any that is among them.

    A hash takes eight bytes, however long the id.
    """
    new = np.fromiter(map(hash, ids), np.int64, len(ids))
    if len(seen):
        closest = seen.take(np.searchsorted(seen, new), mode="clip")
        repeated = [ids[row] for row in np.flatnonzero(closest == new)]
        if repeated:
            # This gives the message that `/predict` has for the whole file.
            check_names([*repeated, *repeated], "ids")
    new.sort()
    return np.insert(seen, np.searchsorted(seen, new), new)


def _renumbered(message: str, skipped: int) -> str:
    """Turn a piece's line numbers into the whole file's."""

    def in_whole_file(number: re.Match[str]) -> str:
        return str(int(number[0]) + skipped)

    return re.sub(r"(?<=\bline )\d+", in_whole_file, message)
