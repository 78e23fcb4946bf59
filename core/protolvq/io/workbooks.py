"""Workbooks and Parquet files, as rows of values."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from protolvq.dataset.reading import Notes, counted
from protolvq.errors import InvalidInputError, listing
from protolvq.io.merged_cells import fill_merged_cells
from protolvq.io.source import FileLimits

PARQUET_MAGIC = b"PAR1"

_WORKBOOK_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    CalamineError,
)
# In a sheet's XML: the type of a cell <c ... t="e">, and a formula <f> without a value.
_ERROR_CELL = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*\bt=["'])e(["'])""")
_NEVER_CALCULATED = re.compile(
    rb'(<c r="\w+"(?: s="\d+")?)><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)

_PARQUET_DAMAGE = (
    pa.ArrowException,
    OSError,
    KeyError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
)
_PARQUET_ROWS_AT_ONCE = 1024
# What a cell of Parquet counts for against the limit on bytes.
_BYTES_PER_CELL = 4


def workbook_rows(
    path: Path, limits: FileLimits, notes: Notes
) -> Iterable[Iterable[object]]:
    """Give the rows of the one visible table, from the sheet's first row on."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(sum(entry.file_size for entry in archive.infolist()))
            book = CalamineWorkbook.from_filelike(_with_errors_as_text(archive))
        sheets = _visible_sheets(book)
    except _WORKBOOK_DAMAGE as error:
        raise InvalidInputError(
            f"the file is not a readable xlsx workbook ({error})."
        ) from None

    sheet = _sheet_to_read(sheets)
    if sheet is None or sheet.start is None:
        return []
    n_others = len(book.sheet_names) - 1
    if n_others:
        notes.left_out.append(
            f"{counted(n_others, 'other sheet')}, hidden or without a table"
        )
    values = cast(list[list[object]], sheet.to_python())
    fill_merged_cells(values, sheet.start, sheet.merged_cell_ranges or ())
    # Empty rows stand for those above the first cell, so that rows keep their numbers.
    first_row, _ = sheet.start
    return chain([()] * first_row, values)


def _with_errors_as_text(archive: zipfile.ZipFile) -> io.BytesIO:
    """Copy a workbook, with its error cells and uncalculated formulas retyped as text.

    Calamine reads an error cell as an empty one. As text it reads `#DIV/0!`, as in a
    CSV export.
    """
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for name in dict.fromkeys(archive.namelist()):
            content = archive.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                content = _ERROR_CELL.sub(rb"\1str\2", content)
                content = _NEVER_CALCULATED.sub(
                    rb'\1 t="str"><v>a formula without a saved result</v></c>', content
                )
            target.writestr(name, content)
    copy.seek(0)
    return copy


def _visible_sheets(book: CalamineWorkbook) -> dict[str, CalamineSheet]:
    sheets = {}
    for about in book.sheets_metadata:
        is_visible = about.visible == SheetVisibleEnum.Visible
        if is_visible and about.typ == SheetTypeEnum.WorkSheet:
            sheets[about.name] = book.get_sheet_by_name(about.name)
    return sheets


def _sheet_to_read(sheets: dict[str, CalamineSheet]) -> CalamineSheet | None:
    """Choose the only sheet with several rows and columns, or else the longest."""
    tables = {
        name: sheet
        for name, sheet in sheets.items()
        if sheet.height > 1 and sheet.width > 1
    }
    if len(tables) > 1:
        raise InvalidInputError(
            f"the workbook has several tables, {listing(tables)}. Hide the others, or "
            "save the one to use by itself."
        )
    candidates = tables or sheets
    return max(candidates.values(), key=lambda sheet: sheet.height, default=None)


class _RangeIndex(NamedTuple):
    """A pandas index that counts. `name` is empty if it has none."""

    name: str
    numbers: range


def pandas_index(schema: pa.Schema) -> list[Any]:
    """Give what pandas noted of a frame's index, with one entry for each level.

    It stores an index as the last columns, and notes their names. Of a RangeIndex it
    keeps only a dictionary with the name and the bounds.
    """
    levels: list[Any] = (schema.pandas_metadata or {}).get("index_columns", [])
    return levels


def _range_index(schema: pa.Schema) -> _RangeIndex | None:
    for level in pandas_index(schema):
        if isinstance(level, dict):
            name = str(level["name"] or "")
            numbers = range(level["start"], level["stop"], level["step"])
            return _RangeIndex(name, numbers)
    return None


def has_range_index(path: Path) -> bool:
    """Tell whether pandas wrote this Parquet file with an index that counts."""
    return _range_index(pq.read_schema(path)) is not None


def parquet_rows(path: Path, limits: FileLimits) -> Iterator[Iterable[object]]:
    """Give the header and the rows, with a data frame's index first.

    The default index 0, 1, 2... names nothing, and is left out.
    """
    try:
        with pq.ParquetFile(path) as file:
            n_rows = file.metadata.num_rows
            n_columns = file.metadata.num_columns
            # One column may be that of the ids.
            limits.check_shape(n_rows, n_columns - 1)
            limits.check_bytes(_BYTES_PER_CELL * n_rows * n_columns)
            yield from _header_and_rows(file)
    except InvalidInputError:
        # It is a ValueError, but no sign of damage.
        raise
    except _PARQUET_DAMAGE as error:
        raise InvalidInputError(
            f"the file is not readable Parquet ({error})."
        ) from None


def _header_and_rows(file: pq.ParquetFile) -> Iterator[Iterable[object]]:
    schema = file.schema_arrow
    index = _range_index(schema)
    index_columns = [level for level in pandas_index(schema) if isinstance(level, str)]
    names = [name for name in schema.names if name in index_columns]
    names += [name for name in schema.names if name not in index_columns]
    header = ["" if name.startswith("__index_level_") else name for name in names]
    batches = file.iter_batches(_PARQUET_ROWS_AT_ONCE, columns=names, use_threads=False)
    rows = chain.from_iterable(_rows_of(batch, names) for batch in batches)

    if index is not None and _names_rows(index, file.metadata.num_rows):
        yield [index.name, *header]
        for number, row in zip(index.numbers, rows, strict=True):
            yield (number, *row)
    else:
        yield header
        yield from rows


def _rows_of(batch: pa.RecordBatch, names: list[str]) -> Iterator[tuple[object, ...]]:
    columns = [batch.column(name).to_pylist() for name in names]
    return zip(*columns, strict=True)


def _names_rows(index: _RangeIndex, n_rows: int) -> bool:
    """Tell whether a RangeIndex holds the ids of a file's rows."""
    is_default = not index.name and index.numbers == range(n_rows)
    # A tool that filters the rows may copy the stale bounds along.
    return not is_default and len(index.numbers) == n_rows
