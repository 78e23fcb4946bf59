"""Any supported file as rows of text cells. The content decides the format, never the file's name."""

import gzip
import io
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from bs4.dammit import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from protolvq.data.source import NO_LIMITS, FileLimits
from protolvq.errors import InvalidInputError, listing
from protolvq.formats.delimited import SPACES, find_separator, split_lines
from protolvq.formats.row import Row, trimmed

__all__ = ["NO_LIMITS", "FileLimits", "Sheet", "read_npy", "read_sheet"]


class Sheet(NamedTuple):
    rows: Iterator[Row]
    separator: str | None


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def read_npy(path: Path) -> np.ndarray | None:
    """The array, mapped rather than read; None if the file is not .npy."""
    if not _starts_with(path, b"\x93NUMPY"):
        return None
    try:
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except (ValueError, EOFError, OverflowError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise InvalidInputError(f"the .npy file is cut short, damaged or holds Python objects ({error}).") from None


def _gunzip(path: Path, limits: FileLimits) -> bytes:
    try:
        with gzip.open(path) as file:
            # Measured before it is kept, so that refusing a bomb takes no memory.
            limits.check_bytes(file.seek(limits.bytes + 1))
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInputError(f"the gzip file is damaged or cut short ({error}).") from None


def _text(path: Path, limits: FileLimits) -> str:
    data = _gunzip(path, limits) if _starts_with(path, b"\x1f\x8b") else path.read_bytes()
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    del data
    if text is None or "\0" in text:
        raise InvalidInputError(
            "the file is not text, xlsx, Parquet or .npy. Save text as UTF-8, and workbooks as xlsx."
        )
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)


def _workbook_rows(path: Path, limits: FileLimits) -> Iterable[Iterable[object]]:
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(sum(entry.file_size for entry in archive.infolist()))
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (zipfile.BadZipFile, CalamineError) as error:
        raise InvalidInputError(f"the file is not a readable xlsx workbook ({error}).") from None
    tables = {name: sheet for name, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1}
    if len(tables) > 1:
        raise InvalidInputError(f"the workbook has several tables, {listing(tables)}. Save the one to use by itself.")
    sheet = max((tables or sheets).values(), key=lambda each: each.height, default=None)
    return sheet.to_python() if sheet else []


def _parquet_rows(path: Path, limits: FileLimits) -> Iterator[Iterable[object]]:
    try:
        with pq.ParquetFile(path) as file:
            size = file.metadata
            limits.check_shape(size.num_rows, size.num_columns - 1)
            limits.check_bytes(4 * size.num_rows * size.num_columns)
            # pandas stores a frame's index last, and it holds the ids.
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            names = sorted(file.schema_arrow.names, key=lambda name: name not in index)
            yield ["" if name.startswith("__index_level_") else name for name in names]
            for batch in file.iter_batches(1024, columns=names, use_threads=False):
                yield from zip(*(batch.column(name).to_pylist() for name in names), strict=True)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InvalidInputError(f"the file is not readable Parquet ({error}).") from None


def read_sheet(path: Path, limits: FileLimits, *, spaces_separate: bool = True) -> Sheet:
    """The rows that are not empty."""
    values: Iterable[Iterable[object]]
    if _starts_with(path, b"PK\x03\x04"):
        values = _workbook_rows(path, limits)
    elif _starts_with(path, b"PAR1"):
        values = _parquet_rows(path, limits)
    elif (array := read_npy(path)) is not None:
        if array.ndim not in (1, 2) or not array.size:
            raise InvalidInputError(f"the .npy array has the shape {array.shape}; it needs rows.")
        limits.check_shape(len(array), array.size // len(array))
        values = (array.astype(str) if array.dtype.kind == "S" else array).reshape(len(array), -1).tolist()
    else:
        text = _text(path, limits)
        separator = find_separator(text)
        separator = None if separator == SPACES and not spaces_separate else separator
        return Sheet(filter(None, split_lines(text, separator)), separator)
    rows = (trimmed(line, [_cell_text(cell) for cell in row]) for line, row in enumerate(values, start=1))
    return Sheet(filter(None, rows), None)
