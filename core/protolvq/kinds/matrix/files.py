"""Dissimilarity matrices: square, triangular, rectangular or one pair per line; with or without ids."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import check_names
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.contents import numeric_array
from protolvq.io.exports import without_row_numbers
from protolvq.io.headers import peek
from protolvq.io.margins import without_summaries
from protolvq.io.metadata import labelled_ids, read_ids
from protolvq.io.numbers import Numbers
from protolvq.io.pairs import find_pairs, value_place
from protolvq.io.row import Row
from protolvq.io.sheet import read_npy, read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits, Source, naming
from protolvq.kinds.matrix import layouts, phylip
from protolvq.kinds.matrix.shapes import complete, mirror_over_zeros, read_pairs, unfold_triangle


@dataclass(frozen=True, eq=False)
class Matrix:
    """A table of dissimilarities.

    Attributes
    ----------
    row_ids, column_ids : list of str or None
        None where the file has none. Where rows and columns hold the same ids, they are in one order.
    values : ndarray
        Missing cells are NaN.
    from_pairs : bool
        Whether the file listed one pair per line.
    reading : Reading
        The layout, the columns that were used, and what was left out.
    warnings : list of str
        What the sender should check.
    """

    row_ids: list[str] | None
    column_ids: list[str] | None
    values: Floats
    from_pairs: bool = False
    reading: Reading = field(default_factory=lambda: Reading(layout="a matrix"))
    warnings: list[str] = field(default_factory=list)


def _ragged(row: Row, found: int, expected: int) -> InvalidInputError:
    return InvalidInputError(
        f"line {row.line}: row {quoted(row.name)} has {found} values where {expected} are expected, so the matrix "
        "is ragged. Give every row a value for every column, and quote ids that hold the separator."
    )


def _read_grid(
    rows: Iterable[Row], header: list[str] | None, named: bool, separator: str | None, source: Source
) -> Matrix:
    seen: list[Row] = []
    lengths: list[int] = []
    numbers = Numbers(
        separator,
        lambda row, column: f"line {seen[row].line}: value {column + 1} of row {quoted(seen[row].name)}",
        missing_values=source.missing_values,
    )
    for row in rows:
        cells = row.values(named=named)
        seen.append(Row(row.line, [row.name], row.width - named))
        lengths.append(len(cells))
        source.limits.check_shape(len(seen), len(cells))
        numbers.add(cells)
    flat = numbers.finish()
    if not len(flat):
        raise InvalidInputError("the file holds no values.")
    row_ids = [row.name for row in seen] if named else None
    column_ids = header
    if header is not None and named:
        # R's write.table leaves out the corner cell.
        has_corner = not header[0] or (len(header) != max(lengths) and header[0] != seen[0].name)
        column_ids = header[1:] if has_corner else header
        # kmer-db's corner is two cells wide.
        if len(header) > len(seen) >= max(lengths) and set(header[-len(seen) :]) == set(row_ids or ()):
            column_ids = header[-len(seen) :]
    if (
        row_ids
        and column_ids
        and row_ids[:-1] == column_ids[1:]
        and len(row_ids) > 1
        and lengths == list(range(1, len(lengths) + 1))
    ):
        # R prints a `dist` object without its empty first row and last column.
        row_ids = column_ids = [column_ids[0], *row_ids]
        seen, lengths = [seen[0], *seen], [0, *lengths]
    if column_ids is None or column_ids == row_ids:
        values = unfold_triangle(flat, lengths, rows_named=named)
        if values is not None:
            return Matrix(row_ids, row_ids, values, reading=Reading(layout="a triangle, mirrored"))

    expected = len(column_ids) if column_ids is not None else max(lengths)
    for row, length in zip(seen, lengths, strict=True):
        if length > expected or max(length, row.width) < expected:
            raise _ragged(row, length, expected)
    if column_ids is None and min(row.width for row in seen) >= len(seen) == expected + 1:
        expected += 1
    if len(flat) == len(seen) * expected:
        return Matrix(row_ids, column_ids, flat.reshape(len(seen), expected))
    values = np.full((len(seen), expected), np.nan)
    values[np.arange(expected) < np.array(lengths)[:, None]] = flat
    return Matrix(row_ids, column_ids, values)


def _read_rows(path: Path, source: Source, notes: Notes) -> Matrix:
    (rows, separator), columns = read_sheet(path, source.limits, notes=notes), source.wanted or ()
    head, rest = peek(rows)
    rest = (row for row in rest if not row.is_comment)
    if (position := phylip.declared_count(head)) is not None:
        body = chain((row for row in head[position + 1 :] if not row.is_comment), rest)
        found = _read_grid(phylip.phylip_rows(body, int(head[position].cells[-1])), None, True, separator, source)
        found.reading.layout += ", in PHYLIP's layout"
        return replace(found, column_ids=found.row_ids)
    head, rest = without_row_numbers(head, rest, columns, notes)
    if pairs := find_pairs(head, columns):
        place, name = value_place(pairs, source.value_column, source.remembered_value_columns, notes)
        _note_titles(head, pairs.rows, has_header=pairs.header is not None, notes=notes)
        listed = without_summaries(chain(pairs.rows, rest), notes, {*columns, *source.known_ids})
        table = read_pairs(listed, place, separator, source.limits, source.missing_values)
        return Matrix(*table, True, Reading(layout="one pair per line", value_columns=[name]))
    header, first_rows = layouts.split_header(head, columns)
    _note_titles(head, first_rows, has_header=header is not None, notes=notes)
    named = layouts.rows_are_named(header, first_rows, columns, source.known_ids)
    body = chain(first_rows, rest)
    objects = without_summaries(body, notes, {*(header or ()), *columns, *source.known_ids})
    return _read_grid(objects, header, named, separator, source)


def _note_titles(head: list[Row], used: list[Row], *, has_header: bool, notes: Notes) -> None:
    titles = [row for row in head if row not in used and not row.is_comment]
    # Without a header, a row that is as wide as the others could have been the first object.
    is_doubtful = not has_header and any(row.width >= used[0].width > 1 for row in titles)
    notes.leave_rows(max(0, len(titles) - has_header), "above the table, without numbers", warn=is_doubtful)


def ids_beside(path: Path) -> Path | None:
    """Find the file of ids that PLINK writes beside a matrix: `x.dist.id`, for `x.dist` and for `x.dist.gz`."""
    names = dict.fromkeys([path.name, path.name.removesuffix(".gz")])
    return next((beside for name in names if (beside := path.with_name(f"{name}.id")).exists()), None)


def _squared_up(matrix: Matrix, known_ids: Collection[str]) -> Matrix:
    """Bring a matrix of all objects against all into one order, and fill in a triangle that it lacks."""
    row_ids, column_ids, values = matrix.row_ids, matrix.column_ids, matrix.values
    if values.shape[0] != values.shape[1]:
        return matrix
    # Against known prototypes, a table is square only by chance, unless its rows include them, each at 0 from itself.
    if not known_ids or (
        set(known_ids) <= set(row_ids or column_ids or ()) and not np.nan_to_num(values.diagonal()).any()
    ):
        row_ids, column_ids = row_ids or column_ids, column_ids or row_ids
    if row_ids and column_ids and row_ids != column_ids and set(row_ids) == set(column_ids):
        position_of = {name: position for position, name in enumerate(column_ids)}
        column_ids, values = row_ids, values[:, [position_of[name] for name in row_ids]]
    if row_ids == column_ids and (row_ids or not known_ids):
        if (mirrored := mirror_over_zeros(values)) is not None:
            matrix.reading.layout += ", with one triangle mirrored over the zeros of the other"
        elif len(values) > 1 and np.isnan(values[[0, -1], [-1, 0]]).any():
            matrix.reading.layout += ", with one triangle mirrored"
        values = complete(values if mirrored is None else mirrored)
    return replace(matrix, row_ids=row_ids, column_ids=column_ids, values=values)


def read_matrix(
    path: str | PathLike[str],
    ids: str | PathLike[str] | None = None,
    *,
    limits: FileLimits = NO_LIMITS,
    known_ids: Collection[str] = (),
    object_ids: Collection[str] = (),
    missing_values: Sequence[str] = (),
    value_column: str | None = None,
    usual_value_columns: Collection[str] = (),
) -> Matrix:
    """Read dissimilarities: a square, a triangle, a rectangle or a list of pairs.

    Parameters
    ----------
    path : path
        Delimited text (also gzipped), xlsx, Parquet or .npy. A triangle is mirrored, also if zeros fill the other.
    ids : path, optional
        A file that names the rows of a bare matrix. PLINK's `.id` file beside the matrix is found by itself.
    limits : FileLimits
        The largest file to accept.
    known_ids : collection of str
        Columns that the caller expects, such as a model's prototypes. They tell a header of numeric ids from data.
    object_ids : collection of str
        Rows that the caller expects, such as the ids of a labels file.
    missing_values : sequence of str
        Further codes for a missing cell.
    value_column : str, optional
        In a list of pairs, the name or number of the column that holds the dissimilarity.
    usual_value_columns : collection of str
        The column to take for that if the file has it.

    Returns
    -------
    Matrix
        With `row_ids`, `column_ids` and `values`. Missing cells are NaN.

    Raises
    ------
    InvalidInputError
        If the file cannot be read, or could be read in two ways.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("lower.dist").write_text("3\\nA\\nB 0.2\\nC 0.5 0.4\\n")
    >>> matrix = read_matrix("lower.dist")
    >>> matrix.row_ids, matrix.reading.layout
    (['A', 'B', 'C'], "a triangle, mirrored, in PHYLIP's layout")
    >>> matrix.values.tolist()
    [[0.0, 0.2, 0.5], [0.2, 0.0, 0.4], [0.5, 0.4, 0.0]]
    """
    source = Source({"ids": Path(ids)} if ids else {}, wanted=list(known_ids), known_ids=object_ids, limits=limits)
    source = replace(source, value_column=value_column, remembered_value_columns=list(usual_value_columns))
    return _read(Path(path), replace(source, missing_values=missing_values))


def _read(path: Path, source: Source) -> Matrix:
    limits, known_ids, notes = source.limits, source.wanted or (), Notes()
    if (array := read_npy(path)) is None:
        found = _read_rows(path, source, notes)
    else:
        values = MissingCodes(source.missing_values).as_nan(numeric_array(array, limits))
        found = Matrix(None, None, values, reading=Reading(layout="a .npy array"))
    if source.value_column is not None and not found.from_pairs:
        raise InvalidInputError("value_column: it applies to a list of pairs, and this is a matrix. Leave it out.")
    if found.row_ids is None and found.column_ids is None and (ids := source.files.get("ids") or ids_beside(path)):
        with naming("ids"):
            row_ids = read_ids(ids, len(found.values), limits=limits, known_ids={*known_ids, *source.known_ids})
        found = replace(found, row_ids=row_ids)
        found.reading.layout += ", with ids in a second file"
    for names, part in ((found.row_ids, "row ids"), (found.column_ids, "column ids")):
        check_names(names or [], part)
    found.reading.left_out = notes.left_out
    return replace(_squared_up(found, known_ids), warnings=notes.warnings)


def matrix_objects(kind: str, source: Source) -> Dataset:
    """Read the file of the field `kind` as dissimilarities."""
    matrix = _read(source.files[kind], replace(source, known_ids=labelled_ids(source)))
    values, rows, columns = matrix.values, matrix.row_ids, matrix.column_ids
    wanted, warnings = set(source.wanted or ()), matrix.warnings
    has_own_order = columns is None and values.shape[1] == len(wanted)
    # `mash dist` lists the reference, which is the prototype, first.
    if wanted and wanted <= set(rows or ()) and not wanted <= set(columns or ()) and not has_own_order:
        values, rows, columns = values.T, columns, rows
        source.limits.check_shape(*values.shape)
        matrix.reading.layout += ", with the prototypes first"
        if not matrix.from_pairs:
            warnings.append("The file's rows name the prototypes, so each of its columns was read as a new object.")
    return Dataset(kind, values, rows, columns, warnings=warnings, reading=matrix.reading)
