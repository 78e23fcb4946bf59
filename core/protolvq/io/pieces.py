"""Cuts a large file with one object in each row into small files of the same format.

The usual readers then take those one at a time. The first piece is the file's lead: its
header and first rows. Every later piece is that lead again, and then a run of further
rows. That keeps the reader's choices the same for all pieces.
"""

import gzip
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from protolvq.errors import InvalidInputError, quoted
from protolvq.io.archives import (
    ANY_ZIP_MAGIC,
    DAMAGE,
    GZIP_MAGIC,
    check_gzip_size,
    starts_with,
)
from protolvq.io.sheet import read_npy
from protolvq.io.source import FileLimits
from protolvq.io.statistics_files import statistics_program
from protolvq.io.workbooks import PARQUET_MAGIC, has_range_index, pandas_index

# A piece ends at whichever of these it reaches first.
_PIECE_BYTES = 2 << 20
_PIECE_ROWS = 20_000
# The lead of a text. One that has far fewer lines within a piece's size is not cut.
_LEAD_LINES = 100
_FEWEST_LEAD_LINES = _LEAD_LINES // 4
# A gzip file is taken to unpack to so many times its size.
_GZIP_RATIO = 20
# What a cell of an array or of Parquet is taken to need.
_BYTES_PER_CELL = 8
_PARQUET_BUFFER_BYTES = 1 << 20


class Piece(NamedTuple):
    """A small file, cut from a large one.

    Attributes
    ----------
    content : bytes
        The lead, and in all but the first piece further rows.
    share : float
        How much of the whole file has been given, with this piece.
    skipped : int
        How many lines or rows stand between the lead and those rows in the whole file.
    """

    content: bytes
    share: float
    skipped: int = 0


def pieces(path: Path, limits: FileLimits) -> Iterator[Piece]:
    """Give the lead of a large file, and then that lead with each run of the rest.

    There are no pieces of a file that is small, or that cannot be cut.
    """
    if path.is_dir() or _unpacked_size(path) <= _PIECE_BYTES:
        return iter(())
    array = read_npy(path)
    if array is not None:
        return _array_pieces(path, array.shape) if array.ndim == 2 else iter(())
    if starts_with(path, PARQUET_MAGIC):
        return _parquet_pieces(path)
    if starts_with(path, ANY_ZIP_MAGIC) or statistics_program(path):
        return iter(())
    return _text_pieces(path, limits)


def count_rows(path: Path) -> int:
    """Count the rows of a file that `pieces` can cut, without parsing them.

    Of a text, these are all lines that hold more than separators.
    """
    array = read_npy(path)
    if array is not None:
        return len(array)
    if starts_with(path, PARQUET_MAGIC):
        return int(pq.read_metadata(path).num_rows)
    open_file = gzip.open if starts_with(path, GZIP_MAGIC) else open
    with open_file(path, "rb") as file:
        return sum(1 for line in file if line.strip(b" \t\r\n,;"))


def _unpacked_size(path: Path) -> int:
    """Give a file's size in bytes, or an estimate of it if it is gzipped."""
    size = path.stat().st_size
    return size * _GZIP_RATIO if starts_with(path, GZIP_MAGIC) else size


def _text_pieces(path: Path, limits: FileLimits) -> Iterator[Piece]:
    with path.open("rb") as raw:
        try:
            file = _unpacked(raw, limits, is_gzip=starts_with(path, GZIP_MAGIC))
            lead = _read_rows(file, _LEAD_LINES)
            # A zero byte shows UTF-16, or no text at all.
            if b"\0" in lead or lead.count(b"\n") < _FEWEST_LEAD_LINES:
                return
            yield Piece(lead, share=0)
            skipped = 0
            while rows := _read_rows(file, _PIECE_ROWS):
                share = raw.tell() / path.stat().st_size
                yield Piece(lead + rows, share, skipped)
                skipped += rows.count(b"\n")
        except DAMAGE as error:
            raise InvalidInputError(
                f"the gzip file is damaged or cut short ({error}). Send it again."
            ) from None


def _unpacked(
    raw: IO[bytes], limits: FileLimits, *, is_gzip: bool
) -> IO[bytes] | gzip.GzipFile:
    """Check a file's size, and give its content to read from the start."""
    if is_gzip:
        file = gzip.GzipFile(fileobj=raw)
        check_gzip_size(file, limits)
        return file
    limits.check_bytes(raw.seek(0, os.SEEK_END))
    raw.seek(0)
    return raw


def _read_rows(file: IO[bytes] | gzip.GzipFile, most_lines: int) -> bytes:
    """Read about `most_lines` lines, or a piece's size, and end with a whole row.

    A line break within quotes does not end a row.
    """
    lines: list[bytes] = []
    size = 0
    n_quotes = 0
    # After an odd number of quotation marks, a cell is still open.
    while n_quotes % 2 or (len(lines) < most_lines and size < _PIECE_BYTES):
        line = file.readline(4 * _PIECE_BYTES)
        if not line:
            break
        lines.append(line)
        size += len(line)
        n_quotes += line.count(b'"')
        if size > 2 * _PIECE_BYTES:
            # A lone quote, as in 5", opens nothing.
            n_quotes = 0
        if not line.endswith(b"\n"):
            lines.append(file.readline())
    return b"".join(lines)


def _array_pieces(path: Path, shape: tuple[int, ...]) -> Iterator[Piece]:
    """Cut a .npy table, whose lead is its first row."""
    n_rows, n_columns = shape
    row_bytes = _BYTES_PER_CELL * max(1, n_columns)
    step = max(1, min(_PIECE_ROWS, _PIECE_BYTES // row_bytes))
    yield Piece(_npy_of_rows(path, start=1, stop=1), share=1 / n_rows)
    for start in range(1, n_rows, step):
        stop = min(start + step, n_rows)
        content = _npy_of_rows(path, start, stop)
        yield Piece(content, share=stop / n_rows, skipped=start - 1)


def _npy_of_rows(path: Path, start: int, stop: int) -> bytes:
    """Give a .npy file of the first row, and those from `start` to before `stop`."""
    # Mapped anew each time, so that the pages that were read are let go.
    rows = np.load(path, mmap_mode="r")[np.r_[0, start:stop]]
    buffer = io.BytesIO()
    np.save(buffer, rows)
    return buffer.getvalue()


def _parquet_pieces(path: Path) -> Iterator[Piece]:
    """Cut a Parquet table, whose lead is its first row."""
    try:
        file = pq.ParquetFile(path, buffer_size=_PARQUET_BUFFER_BYTES)
        if _has_ids_in_range_index(file.schema_arrow):
            return
        row_bytes = _BYTES_PER_CELL * len(file.schema_arrow) + 1
        step = max(2, min(_PIECE_ROWS, _PIECE_BYTES // row_bytes))
        lead = None
        skipped = 0
        for batch in file.iter_batches(step):
            if has_range_index(path):
                # Its bounds are those of the whole file.
                batch = batch.replace_schema_metadata(None)
            if lead is None:
                lead = batch[:1]
                batch = batch[1:]
                yield Piece(_parquet_of([lead]), share=0)
            share = (skipped + len(batch)) / file.metadata.num_rows
            yield Piece(_parquet_of([lead, batch]), share, skipped)
            skipped += len(batch)
    except pa.ArrowException as error:
        raise InvalidInputError(
            f"the Parquet file is damaged or cut short ({quoted(error)})."
        ) from None


def _has_ids_in_range_index(schema: pa.Schema) -> bool:
    """Tell a RangeIndex other than the default 0, 1, 2...

    pandas keeps such an index apart from the rows, so a piece would lose its ids.
    """
    for level in pandas_index(schema):
        if isinstance(level, str):
            continue
        if level["name"] or level["start"] or level["step"] != 1:
            return True
    return False


def _parquet_of(batches: list[pa.RecordBatch]) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_batches(batches), buffer)
    return buffer.getvalue()
