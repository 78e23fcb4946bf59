"""Workbooks and Parquet files, as rows of values."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from protolvq.dataset.reading import Notes, counted
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import FileLimits

_ERROR_CELL = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*\bt=["'])e(["'])""")
_NEVER_CALCULATED = re.compile(
    rb'(<c r="\w+"(?: s="\d+")?)><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def _with_errors_as_text(archive: zipfile.ZipFile) -> io.BytesIO:
    """Calamine reads an error cell as an empty one. Retyped as text, it reads `#DIV/0!`, as in a CSV export."""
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


def workbook_rows(
    path: Path, limits: FileLimits, notes: Notes
) -> Iterable[Iterable[object]]:
    """Give the rows of the one visible table, from the sheet's first row on."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(sum(entry.file_size for entry in archive.infolist()))
            book = CalamineWorkbook.from_filelike(_with_errors_as_text(archive))
        sheets = {
            each.name: book.get_sheet_by_name(each.name)
            for each in book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible
            and each.typ == SheetTypeEnum.WorkSheet
        }
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        CalamineError,
    ) as error:
        raise InvalidInputError(
            f"the file is not a readable xlsx workbook ({error})."
        ) from None
    tables = {
        name: sheet
        for name, sheet in sheets.items()
        if sheet.height > 1 and sheet.width > 1
    }
    if len(tables) > 1:
        raise InvalidInputError(
            f"the workbook has several tables, {listing(tables)}. Hide the others, or save the one to use by itself."
        )
    sheet = max((tables or sheets).values(), key=lambda each: each.height, default=None)
    if sheet is None or sheet.start is None:
        return []
    if others := len(book.sheet_names) - 1:
        notes.left_out.append(
            f"{counted(others, 'other sheet')}, hidden or without a table"
        )
    return chain([()] * sheet.start[0], sheet.to_python())


def _index_of(schema: pa.Schema) -> tuple[list[str], tuple[str, range] | None]:
    """pandas stores a frame's index as the last columns, or a RangeIndex as only its name and bounds."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = (
        (str(each["name"] or ""), range(each["start"], each["stop"], each["step"]))
        for each in index
        if isinstance(each, dict)
    )
    return [each for each in index if isinstance(each, str)], next(ranges, None)


def has_range_index(path: Path) -> bool:
    """Tell whether pandas wrote this Parquet file with an index that counts."""
    return _index_of(pq.read_schema(path))[1] is not None


def parquet_rows(path: Path, limits: FileLimits) -> Iterator[Iterable[object]]:
    """Give the header and the rows, with a data frame's index first. The default index 0, 1, 2... names nothing."""
    try:
        with pq.ParquetFile(path) as file:
            size = file.metadata
            limits.check_shape(size.num_rows, size.num_columns - 1)
            limits.check_bytes(4 * size.num_rows * size.num_columns)
            index, bounds = _index_of(file.schema_arrow)
            names = sorted(file.schema_arrow.names, key=lambda name: name not in index)
            header = [
                "" if name.startswith("__index_level_") else name for name in names
            ]
            rows: Iterator[tuple[object, ...]] = chain.from_iterable(
                zip(*(batch.column(name).to_pylist() for name in names), strict=True)
                for batch in file.iter_batches(1024, columns=names, use_threads=False)
            )
            # A tool that filters the rows may copy the stale bounds along.
            if (
                bounds
                and bounds != ("", range(size.num_rows))
                and len(bounds[1]) == size.num_rows
            ):
                header.insert(0, bounds[0])
                rows = (
                    (number, *row) for number, row in zip(bounds[1], rows, strict=True)
                )
            yield header
            yield from rows
    except InvalidInputError:
        raise
    except (
        pa.ArrowException,
        OSError,
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
    ) as error:
        raise InvalidInputError(
            f"the file is not readable Parquet ({error})."
        ) from None
