"""Any supported file as rows of text cells.

The content decides the format, never the file's name.
"""

import io
import tokenize
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np

from protolvq.dataset.objects import as_text
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.io.archives import ZIP_MAGIC, is_artifact, read_bytes, starts_with
from protolvq.io.delimited import SPACES, find_separator, split_lines
from protolvq.io.margins import with_comments_told, with_declared_gaps
from protolvq.io.row import Row, trimmed
from protolvq.io.source import FileLimits
from protolvq.io.statistics_files import statistics_program, statistics_rows
from protolvq.io.workbooks import (
    PARQUET_MAGIC,
    has_range_index,
    parquet_rows,
    workbook_rows,
)

# The first that can decode a file is taken.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# A zero byte among so many first ones shows that a file is not plain text.
_BYTES_TO_TELL_TEXT = 1000

_NPY_MAGIC = b"\x93NUMPY"
_NPY_DAMAGE = (
    ValueError,
    EOFError,
    OverflowError,
    SyntaxError,
    TypeError,
    tokenize.TokenError,
)


class Sheet(NamedTuple):
    """A file's rows, and the character between its cells if it is delimited text."""

    rows: Iterator[Row]
    separator: str | None


def read_sheet(
    path: Path,
    limits: FileLimits,
    *,
    spaces_separate: bool = True,
    notes: Notes | None = None,
    headings: Collection[str] = (),
) -> Sheet:
    """Give the rows that are not empty.

    Once all are read, `notes` tells of the sheets and comments beside them. Without
    `spaces_separate`, a text that has no other separator is a single column. A line
    with one of the `headings`, which are in lower case, settles the separator.
    """
    if notes is None:
        notes = Notes()
    values = _binary_rows(path, limits, notes)
    if values is None:
        text = read_text(path, limits)
        separator = find_separator(text, headings)
        if separator == SPACES and not spaces_separate:
            separator = None
        rows = split_lines(text, separator)
    else:
        separator = None
        rows = _as_text_rows(values)
    filled_rows = with_comments_told(filter(None, rows), notes)
    return Sheet(with_declared_gaps(filled_rows), separator)


def is_binary_table(path: Path) -> bool:
    """Tell a file that `read_sheet` takes, and that is not text."""
    if _is_workbook(path) or statistics_program(path):
        return True
    return starts_with(path, PARQUET_MAGIC) or starts_with(path, _NPY_MAGIC)


def _is_workbook(path: Path) -> bool:
    return starts_with(path, ZIP_MAGIC) and not is_artifact(path)


def _binary_rows(
    path: Path, limits: FileLimits, notes: Notes
) -> Iterable[Iterable[object]] | None:
    """Give the rows of a table that is not text. None for other files."""
    if _is_workbook(path):
        return workbook_rows(path, limits, notes)
    if starts_with(path, PARQUET_MAGIC):
        return parquet_rows(path, limits)
    if statistics_program(path):
        return statistics_rows(path, limits)
    array = read_npy(path)
    return None if array is None else _array_rows(array, limits)


def _array_rows(array: np.ndarray, limits: FileLimits) -> list[list[object]]:
    if array.ndim not in (1, 2) or not array.size:
        raise InvalidInputError(
            f"the .npy array has the shape {array.shape}; it needs rows."
        )
    limits.check_shape(len(array), array.size // len(array))
    holds_bytes = array.dtype.kind == "S"
    if holds_bytes:
        array = array.astype(str)
    rows: list[list[object]] = array.reshape(len(array), -1).tolist()
    return rows


def _as_text_rows(values: Iterable[Iterable[object]]) -> Iterator[Row | None]:
    for line, cells in enumerate(values, start=1):
        yield trimmed(line, list(map(as_text, cells)))


def read_npy(path: Path) -> np.ndarray | None:
    """Give a .npy file's array, mapped rather than read. None for any other file."""
    if not starts_with(path, _NPY_MAGIC):
        return None
    try:
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except _NPY_DAMAGE as error:
        raise InvalidInputError(
            f"the .npy file is cut short, damaged or holds Python objects ({error})."
        ) from None


def read_text(path: Path, limits: FileLimits) -> str:
    """Give a file's text, unpacked and with plain line ends."""
    return decoded(read_bytes(path, limits))


def decoded(data: bytes) -> str:
    """Give bytes as text with plain line ends."""
    # Without a threshold, every encoding that can decode the bytes is offered, and our
    # order decides.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False
    )
    try:
        text = str(min(matches, key=_place_in_our_order))
    except ValueError:
        text = None
    # Let go of the bytes before the text is copied once more.
    del data, matches
    if text is None or "\0" in text:
        raise InvalidInputError(
            "the file is not text, xlsx, Parquet or .npy, nor an SPSS .sav or a Stata "
            ".dta. Save text as UTF-8, and workbooks as xlsx."
        )
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    return line_ends.decode(text, final=True)


def _place_in_our_order(match: charset_normalizer.CharsetMatch) -> int:
    return _ENCODINGS.index(match.encoding)


def is_numbered_by_pandas(path: Path) -> bool:
    """Tell a Parquet file whose rows have a RangeIndex.

    It must have been read without an error.
    """
    return starts_with(path, PARQUET_MAGIC) and has_range_index(path)


def first_rows(head: bytes, count: int) -> list[Row]:
    """Give the first whole rows in a file's first bytes, if it is plain text."""
    text = ""
    if b"\0" not in head[:_BYTES_TO_TELL_TEXT]:
        whole_lines, _, _ = head.rpartition(b"\n")
        text = decoded(whole_lines or head)
    rows = filter(None, split_lines(text, find_separator(text)))
    return list(islice(rows, count))
