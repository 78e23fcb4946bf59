"""Any supported file as rows of text cells. The content decides the format, never the file's name."""

import io
import tokenize
from collections.abc import Iterable, Iterator
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np

from protolvq.dataset.objects import as_text
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.io.archives import is_artifact, read_bytes, starts_with
from protolvq.io.delimited import SPACES, find_separator, split_lines
from protolvq.io.margins import with_comments_told, with_declared_gaps
from protolvq.io.row import Row, trimmed
from protolvq.io.source import FileLimits
from protolvq.io.workbooks import has_range_index, parquet_rows, workbook_rows

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Sheet(NamedTuple):
    """A file's rows, and the character between its cells if it is delimited text."""

    rows: Iterator[Row]
    separator: str | None


def read_npy(path: Path) -> np.ndarray | None:
    """The array, mapped rather than read; None if the file is not .npy."""
    if not starts_with(path, b"\x93NUMPY"):
        return None
    try:
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except (
        ValueError,
        EOFError,
        OverflowError,
        SyntaxError,
        TypeError,
        tokenize.TokenError,
    ) as error:
        raise InvalidInputError(
            f"the .npy file is cut short, damaged or holds Python objects ({error})."
        ) from None


def read_text(path: Path, limits: FileLimits) -> str:
    """Give a file's text, unpacked and with plain line ends."""
    return decoded(read_bytes(path, limits))


def decoded(data: bytes) -> str:
    """Give bytes as text with plain line ends."""
    # Without a threshold, every encoding that can decode the bytes is offered, and our order decides.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False
    )
    try:
        text = str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
    except ValueError:
        text = None
    del data, matches
    if text is None or "\0" in text:
        raise InvalidInputError(
            "the file is not text, xlsx, Parquet or .npy. Save text as UTF-8, and workbooks as xlsx."
        )
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def is_numbered_by_pandas(path: Path) -> bool:
    """Tell a Parquet file whose rows have a RangeIndex. It must have been read without an error."""
    return starts_with(path, b"PAR1") and has_range_index(path)


def read_sheet(
    path: Path,
    limits: FileLimits,
    *,
    spaces_separate: bool = True,
    notes: Notes | None = None,
) -> Sheet:
    """Give the rows that are not empty. Once all are read, `notes` tells of the sheets and comments beside them."""
    notes = notes or Notes()
    rows, separator = _rows(path, limits, notes, spaces_separate=spaces_separate)
    return Sheet(with_declared_gaps(with_comments_told(rows, notes)), separator)


def _rows(
    path: Path, limits: FileLimits, notes: Notes, *, spaces_separate: bool
) -> Sheet:
    values: Iterable[Iterable[object]]
    if starts_with(path, b"PK\x03\x04") and not is_artifact(path):
        values = workbook_rows(path, limits, notes)
    elif starts_with(path, b"PAR1"):
        values = parquet_rows(path, limits)
    elif (array := read_npy(path)) is not None:
        if array.ndim not in (1, 2) or not array.size:
            raise InvalidInputError(
                f"the .npy array has the shape {array.shape}; it needs rows."
            )
        limits.check_shape(len(array), array.size // len(array))
        values = (
            (array.astype(str) if array.dtype.kind == "S" else array)
            .reshape(len(array), -1)
            .tolist()
        )
    else:
        text = read_text(path, limits)
        separator = find_separator(text)
        separator = None if separator == SPACES and not spaces_separate else separator
        return Sheet(filter(None, split_lines(text, separator)), separator)
    rows = (
        trimmed(line, list(map(as_text, row)))
        for line, row in enumerate(values, start=1)
    )
    return Sheet(filter(None, rows), None)


def first_rows(head: bytes, count: int) -> list[Row]:
    """Give the first whole rows in the beginning of a file, and none unless it is plain text."""
    text = "" if b"\0" in head[:1000] else decoded(head.rpartition(b"\n")[0] or head)
    return list(islice(filter(None, split_lines(text, find_separator(text))), count))
