"""Notices a file that holds another kind of input than the request says. Only its beginning is read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.io.archives import read_bytes
from protolvq.io.exports import is_mothur_header
from protolvq.io.headers import holds_numbers
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.sheet import first_rows
from protolvq.io.source import NO_LIMITS, Files

_HEAD_BYTES = 1 << 19
_HEAD_ROWS = 30
_TAXON = re.compile(r"[kdpcofgs]__\w|(z?otu|asv)[ _.-]?\d+$", re.I)
_TAXON_COLUMNS = ("#otu id", "#otu_id", "otu id", "otu_id", "#otuid")
_RESIDUES = re.compile(r"[ACGTUN-]{20,}|[acgtun-]{20,}|[ACDEFGHIKLMNPQRSTVWYX*-]{30,}")
_SHORTEST_SERIES = 24


class Guess(NamedTuple):
    """What a file looks like, and the kind of input that reads it."""

    looks_like: str
    kind: str


def _by_signature(head: bytes) -> Guess | None:
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if head.startswith(b"\x89HDF") or (
        text.startswith(b"{") and re.search(rb'"matrix_type"|Biological Obs', text)
    ):
        return Guess("a BIOM table", "abundances")
    return (
        Guess("FASTA", "sequences")
        if re.match(rb">[^\r\n]*[\r\n]+[A-Za-z*-]", text)
        else None
    )


def _is_series(rows: list[Row]) -> bool:
    """The UCR layout has no header, a class first, and then values that follow on from each other."""
    lengths = [len(row.cells) for row in rows]
    if min(lengths) <= _SHORTEST_SERIES or 2 * len({row.name for row in rows}) > len(
        rows
    ):
        return False
    try:
        values = np.array(
            [row.cells[1 : min(*lengths, 500)] for row in rows], np.float64
        )
    except ValueError:
        return False
    with np.errstate(all="ignore"):
        is_smooth = (np.diff(values).var(axis=1) < values.var(axis=1)).mean() > 0.8
    return bool(is_smooth)


def _by_cells(rows: list[Row]) -> Guess | None:
    if is_mothur_header(rows[0].cells):
        return Guess("a mothur shared file", "abundances")
    header, *body = [row for row in rows if len(row.cells) > 1] or rows
    for names in (header.cells[1:], [row.name for row in body]):
        if (
            2 * sum(_TAXON.match(name.strip()) is not None for name in names)
            > len(names)
            > 1
        ):
            return Guess("a table of taxa", "abundances")
    if header.name.casefold() in _TAXON_COLUMNS:
        return Guess("a table of taxa", "abundances")
    if body and all(
        any(_RESIDUES.fullmatch(cell.strip()) for cell in row.cells[:3]) for row in body
    ):
        return Guess("a table of sequences", "sequences")
    if is_number(header.name) and _is_series([header, *body]):
        return Guess("time series in the UCR layout, with the class first", "series")
    return None


def _as_matrix_or_table(rows: list[Row]) -> Guess | None:
    """A table was sent as a matrix if its header names neither its rows nor the ends of a pair."""
    header, *body = [row for row in rows if not row.is_comment] or rows
    firsts = {row.name for row in body}
    elsewhere = {cell.strip() for cell in header.cells} | {
        cell.strip() for row in body for cell in row.cells[1:2]
    }
    columns = list(zip(*(row.cells[1:] for row in body), strict=False))
    if (
        len(firsts) < max(3, len(body))
        or holds_numbers(header.cells[1:])
        or not 2 <= len(columns) < len(body)
    ):
        return None
    if any(map(is_text, firsts & elsewhere)):
        return None
    if any(all(map(is_text, cells)) for cells in columns):
        return Guess("a table with columns of text", "records")
    return Guess("a table of features", "vectors")


def guess_kind(path: Path, sent_as: str, *, refused: bool = False) -> Guess | None:
    """Tell what a file looks like, if that is not the kind it was sent as. Weak signs count once it is `refused`."""
    if path.is_dir():
        return None
    try:
        head = read_bytes(path, NO_LIMITS, _HEAD_BYTES)
        guess = _by_signature(head)
        if guess is None and sent_as in ("dissimilarities", "vectors"):
            rows = first_rows(head + b"\n" * (len(head) < _HEAD_BYTES), _HEAD_ROWS)
            guess = (
                _by_cells(rows) if rows and (refused or sent_as == "vectors") else None
            )
            if rows and refused and sent_as == "dissimilarities":
                guess = guess or _as_matrix_or_table(rows)
    except InvalidInputError:
        # The file's own reader reports damage.
        return None
    return None if guess is None or guess.kind == sent_as else guess


def _advice(kind: str, files: Files, *, refused: bool) -> list[str]:
    if (
        kind not in files
        or (guess := guess_kind(files[kind], kind, refused=refused)) is None
    ):
        return []
    return [
        f"The file looks like {guess.looks_like}. If it is, send it as {guess.kind} (--kind {guess.kind})."
    ]


@contextmanager
def suggesting_kind(kind: str, files: Files) -> Iterator[list[str]]:
    """Give the advice to send a file as another kind, as warnings. A refusal from within gets it added."""
    try:
        yield _advice(kind, files, refused=False)
    except LimitExceededError:
        raise
    except InvalidInputError as error:
        if not (advice := _advice(kind, files, refused=True)):
            raise
        error.args = (f"{error} {advice[0]}",)
        raise
