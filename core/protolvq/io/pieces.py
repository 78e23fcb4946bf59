"""A file with one object in each row, as smaller files that the usual readers take one at a time."""

import gzip
import io
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from protolvq.errors import InvalidInputError, quoted
from protolvq.io.archives import DAMAGE, starts_with
from protolvq.io.sheet import read_npy
from protolvq.io.source import FileLimits
from protolvq.io.workbooks import has_range_index

_LEAD_LINES = 100
_PIECE_BYTES, _PIECE_ROWS = 2 << 20, 20_000


class Piece(NamedTuple):
    """`share` is how much of the whole file has been given. A text's lines come `skipped` later in the whole."""

    content: bytes
    share: float
    skipped: int = 0


def _lines(file: IO[bytes] | gzip.GzipFile, most: int) -> bytes:
    """Whole rows only: a line break within quotes does not end one."""
    lines, size, quotes = list[bytes](), 0, 0
    while (quotes % 2 or (len(lines) < most and size < _PIECE_BYTES)) and (
        line := file.readline(4 * _PIECE_BYTES)
    ):
        lines.append(line)
        size, quotes = size + len(line), quotes + line.count(b'"')
        # A lone quote, as in 5", opens nothing.
        quotes = 0 if size > 2 * _PIECE_BYTES else quotes
        if not line.endswith(b"\n"):
            lines.append(file.readline())
    return b"".join(lines)


def _text_pieces(path: Path, limits: FileLimits) -> Iterator[Piece]:
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if starts_with(path, b"\x1f\x8b") else raw
        try:
            limits.check_bytes(
                file.seek(0, os.SEEK_END)
                if file is raw
                else file.seek(limits.bytes + 1)
            )
            file.seek(0)
            if (
                b"\0" in (lead := _lines(file, _LEAD_LINES))
                or lead.count(b"\n") < _LEAD_LINES // 4
            ):
                return
            yield Piece(lead, 0)
            skipped = 0
            while rows := _lines(file, _PIECE_ROWS):
                yield Piece(lead + rows, raw.tell() / path.stat().st_size, skipped)
                skipped += rows.count(b"\n")
        except DAMAGE as error:
            raise InvalidInputError(
                f"the gzip file is damaged or cut short ({error}). Send it again."
            ) from None


def _array_pieces(path: Path, shape: tuple[int, ...]) -> Iterator[Piece]:
    step = max(1, min(_PIECE_ROWS, _PIECE_BYTES // (8 * max(1, shape[1]))))
    for start, stop in pairwise([0, *range(1, shape[0], step), shape[0]]):
        # Mapped anew each time, so that the pages that were read are let go.
        rows = np.load(path, mmap_mode="r")[np.r_[0, max(start, 1) : stop]]
        np.save(buffer := io.BytesIO(), rows)
        yield Piece(buffer.getvalue(), stop / shape[0], max(start - 1, 0))


def _parquet_pieces(path: Path) -> Iterator[Piece]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def written(batches: list[Any], share: float, skipped: int) -> Piece:
        pq.write_table(pa.Table.from_batches(batches), buffer := io.BytesIO())
        return Piece(buffer.getvalue(), share, skipped)

    try:
        file, lead, done = pq.ParquetFile(path, buffer_size=1 << 20), None, 0
        # pandas keeps such an index apart from the rows, so a part of them would lose its ids.
        if any(
            not isinstance(each, str)
            and (each["name"] or each["start"] or each["step"] != 1)
            for each in (file.schema_arrow.pandas_metadata or {}).get(
                "index_columns", ()
            )
        ):
            return
        for batch in file.iter_batches(
            max(2, min(_PIECE_ROWS, _PIECE_BYTES // (8 * len(file.schema_arrow) + 1)))
        ):
            batch = (
                batch.replace_schema_metadata(None) if has_range_index(path) else batch
            )
            if lead is None:
                lead, batch = batch[:1], batch[1:]
                yield written([lead], 0, 0)
            yield written(
                [lead, batch], (done + len(batch)) / file.metadata.num_rows, done
            )
            done += len(batch)
    except pa.ArrowException as error:
        raise InvalidInputError(
            f"the Parquet file is damaged or cut short ({quoted(error)})."
        ) from None


def pieces(path: Path, limits: FileLimits) -> Iterator[Piece]:
    """Give the start of a large file, and then that start with each stretch of the rest.

    The start holds the header, and keeps the reader's choices the same for all pieces. There are no pieces of a file
    that is small, or that cannot be cut.
    """
    if (
        path.is_dir()
        or path.stat().st_size * (20 if starts_with(path, b"\x1f\x8b") else 1)
        <= _PIECE_BYTES
    ):
        return iter(())
    if (array := read_npy(path)) is not None:
        return _array_pieces(path, array.shape) if array.ndim == 2 else iter(())
    if starts_with(path, b"PAR1"):
        return _parquet_pieces(path)
    return iter(()) if starts_with(path, b"PK") else _text_pieces(path, limits)
