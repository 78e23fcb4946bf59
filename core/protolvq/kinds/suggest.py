"""Notices a file that holds another kind of input than the request says.

Only the file's beginning is read.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.io.archives import read_bytes
from protolvq.io.headers import holds_numbers
from protolvq.io.layouts.layout import Context
from protolvq.io.layouts.reader import find_layout
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.sheet import first_rows
from protolvq.io.source import NO_LIMITS, Files, Source

_HEAD_BYTES = 1 << 19
_HEAD_ROWS = 30
_TAXON = re.compile(r"[kdpcofgs]__\w|(z?otu|asv)[ _.-]?\d+$", re.I)
_TAXON_COLUMNS = ("#otu id", "#otu_id", "otu id", "otu_id", "#otuid")
_RESIDUES = re.compile(r"[ACGTUN-]{20,}|[acgtun-]{20,}|[ACDEFGHIKLMNPQRSTVWYX*-]{30,}")
_BIOM_JSON = re.compile(rb'"matrix_type"|Biological Obs')
_FASTA = re.compile(rb">[^\r\n]*[\r\n]+[A-Za-z*-]")

# Rows are series if they have this many points, and more than this share of them are
# smooth within their first cells.
_SHORTEST_SERIES = 24
_SMOOTH_SHARE = 0.8
_PROBED_CELLS = 500
# Fewer rows say too little about whether a matrix is really a table.
_FEWEST_TABLE_ROWS = 3


class Guess(NamedTuple):
    """What a file looks like, and the kind of input that reads it."""

    looks_like: str
    kind: str


@contextmanager
def suggesting_kind(kind: str, files: Files) -> Iterator[list[str]]:
    """Give the advice to send a file as another kind, as warnings.

    A refusal from within the block gets that advice added to its message.
    """
    try:
        yield _advice(kind, files, refused=False)
    except LimitExceededError:
        raise
    except InvalidInputError as error:
        advice = _advice(kind, files, refused=True)
        if advice:
            error.args = (f"{error} {advice[0]}",)
        raise


def _advice(kind: str, files: Files, *, refused: bool) -> list[str]:
    """Give one sentence of advice, or none."""
    if kind not in files:
        return []
    guess = guess_kind(files[kind], kind, refused=refused)
    if guess is None:
        return []
    return [
        f"The file looks like {guess.looks_like}. "
        f"If it is, send it as {guess.kind} (--kind {guess.kind})."
    ]


def guess_kind(path: Path, sent_as: str, *, refused: bool = False) -> Guess | None:
    """Tell what a file looks like, if that is not the kind it was sent as.

    Weak signs count only once the file has been `refused`.
    """
    if path.is_dir():
        return None
    try:
        head = read_bytes(path, NO_LIMITS, _HEAD_BYTES)
        guess = _by_signature(head) or _by_rows(head, sent_as, refused=refused)
    except InvalidInputError:
        # The file's own reader reports damage.
        return None
    if guess is None or guess.kind == sent_as:
        return None
    return guess


def _by_signature(head: bytes) -> Guess | None:
    """Recognise a format by its first bytes."""
    text = head.removeprefix(BOM_UTF8).lstrip()
    is_hdf5 = head.startswith(b"\x89HDF")
    if is_hdf5 or (text.startswith(b"{") and _BIOM_JSON.search(text)):
        return Guess("a BIOM table", "abundances")
    if _FASTA.match(text):
        return Guess("FASTA", "sequences")
    return None


def _by_rows(head: bytes, sent_as: str, *, refused: bool) -> Guess | None:
    """Recognise a table that was sent as a matrix or as vectors by its first rows."""
    if sent_as not in ("dissimilarities", "vectors"):
        return None
    if len(head) < _HEAD_BYTES:
        # This is the whole file, so its last line is complete.
        head += b"\n"
    rows = first_rows(head, _HEAD_ROWS)
    if not rows:
        return None
    if sent_as == "vectors":
        return _by_layout(rows, sent_as) or _by_cells(rows)
    if refused:
        guess = _by_layout(rows, sent_as) or _by_cells(rows)
        return guess or _table_sent_as_matrix(rows)
    return None


def _by_layout(rows: list[Row], sent_as: str) -> Guess | None:
    """Recognise another tool's table, if there is a kind that suits it better."""
    found = find_layout(rows, Context(sent_as, Source({}), Notes()))
    if found is None:
        return None
    layout, _ = found
    if layout.usual_kind is None and sent_as == "vectors":
        return None
    return Guess(layout.name, layout.usual_kind or "vectors")


def _by_cells(rows: list[Row]) -> Guess | None:
    """Recognise a table of taxa, sequences or series."""
    header, *body = [row for row in rows if len(row.cells) > 1] or rows
    if (
        _are_mostly_taxa(header.cells[1:])
        or _are_mostly_taxa([row.name for row in body])
        or header.name.casefold() in _TAXON_COLUMNS
    ):
        return Guess("a table of taxa", "abundances")
    if body and all(map(_holds_a_sequence, body)):
        return Guess("a table of sequences", "sequences")
    if is_number(header.name) and _are_series([header, *body]):
        return Guess("time series in the UCR layout, with the class first", "series")
    return None


def _are_mostly_taxa(names: Sequence[str]) -> bool:
    taxa = [name for name in names if _TAXON.match(name.strip())]
    return len(names) > 1 and 2 * len(taxa) > len(names)


def _holds_a_sequence(row: Row) -> bool:
    """Tell whether one of the first three cells is a run of bases or amino acids."""
    return any(_RESIDUES.fullmatch(cell.strip()) for cell in row.cells[:3])


def _are_series(rows: list[Row]) -> bool:
    """Recognise the UCR layout.

    It has no header, a class first, and then values that follow on from each other.
    """
    shortest = min(len(row.cells) for row in rows)
    n_classes = len({row.name for row in rows})
    if shortest <= _SHORTEST_SERIES or 2 * n_classes > len(rows):
        return False
    end = min(shortest, _PROBED_CELLS)
    try:
        values = np.array([row.cells[1:end] for row in rows], np.float64)
    except ValueError:
        return False
    with np.errstate(all="ignore"):
        # The steps of a smooth row vary less than its values.
        is_smooth = np.diff(values).var(axis=1) < values.var(axis=1)
        return bool(is_smooth.mean() > _SMOOTH_SHARE)


def _table_sent_as_matrix(rows: list[Row]) -> Guess | None:
    """Recognise a table: its header names neither its rows nor the ends of a pair."""
    header, *body = [row for row in rows if not row.is_comment] or rows
    row_names = {row.name for row in body}
    columns = list(zip(*(row.cells[1:] for row in body), strict=False))
    if (
        len(row_names) < max(_FEWEST_TABLE_ROWS, len(body))
        or holds_numbers(header.cells[1:])
        or not 2 <= len(columns) < len(body)
    ):
        return None

    # A matrix repeats its rows' names in the header, and a list of pairs in the second
    # column.
    in_header = {cell.strip() for cell in header.cells}
    in_second_column = {cell.strip() for cell in columns[0]}
    if any(map(is_text, row_names & (in_header | in_second_column))):
        return None

    if any(all(map(is_text, cells)) for cells in columns):
        return Guess("a table with columns of text", "records")
    return Guess("a table of features", "vectors")
