"""Dissimilarity matrices: square, triangular, rectangular or one pair per line; with or without ids."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import check_names
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.exports import without_row_numbers
from protolvq.io.headers import peek
from protolvq.io.margins import without_summaries
from protolvq.io.metadata import read_ids
from protolvq.io.numbers import Numbers
from protolvq.io.pairs import find_pairs, value_place
from protolvq.io.row import Row
from protolvq.io.sheet import read_sheet
from protolvq.io.source import Source, naming
from protolvq.io.table import array_objects
from protolvq.kinds.matrix import layouts, phylip
from protolvq.kinds.matrix.shapes import (
    complete,
    mirror_over_zeros,
    read_pairs,
    unfold_triangle,
)

KIND = "dissimilarities"
PAIRS = "one pair per line"


def _matrix(
    row_ids: list[str] | None,
    column_ids: list[str] | None,
    values: Floats,
    layout: str = "a matrix",
) -> Dataset:
    return Dataset(KIND, values, row_ids, column_ids, reading=Reading(layout=layout))


def _laid_out(matrix: Dataset, how: str) -> Dataset:
    return matrix.noting(layout=f"{matrix.reading.layout}, {how}")


def _ragged(row: Row, found: int, expected: int) -> InvalidInputError:
    return InvalidInputError(
        f"line {row.line}: row {quoted(row.name)} has {found} values where {expected} are expected, so the matrix "
        "is ragged. Give every row a value for every column, and quote ids that hold the separator."
    )


def _read_grid(
    rows: Iterable[Row],
    header: list[str] | None,
    named: bool,
    separator: str | None,
    source: Source,
) -> Dataset:
    seen: list[Row] = []
    lengths: list[int] = []
    numbers = Numbers(
        separator,
        lambda row, column: (
            f"line {seen[row].line}: value {column + 1} of row {quoted(seen[row].name)}"
        ),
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
        has_corner = not header[0] or (
            len(header) != max(lengths) and header[0] != seen[0].name
        )
        column_ids = header[1:] if has_corner else header
        # kmer-db's corner is two cells wide.
        if len(header) > len(seen) >= max(lengths) and set(header[-len(seen) :]) == set(
            row_ids or ()
        ):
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
            return _matrix(row_ids, row_ids, values, "a triangle, mirrored")

    expected = len(column_ids) if column_ids is not None else max(lengths)
    for row, length in zip(seen, lengths, strict=True):
        if length > expected or max(length, row.width) < expected:
            raise _ragged(row, length, expected)
    if (
        column_ids is None
        and min(row.width for row in seen) >= len(seen) == expected + 1
    ):
        expected += 1
    if len(flat) == len(seen) * expected:
        return _matrix(row_ids, column_ids, flat.reshape(len(seen), expected))
    values = np.full((len(seen), expected), np.nan)
    values[np.arange(expected) < np.array(lengths)[:, None]] = flat
    return _matrix(row_ids, column_ids, values)


def _read_rows(source: Source, notes: Notes) -> Dataset:
    (rows, separator), columns = (
        read_sheet(source.files[KIND], source.limits, notes=notes),
        source.wanted or (),
    )
    head, rest = peek(rows)
    rest = (row for row in rest if not row.is_comment)
    if (position := phylip.declared_count(head)) is not None:
        body = chain((row for row in head[position + 1 :] if not row.is_comment), rest)
        found = _read_grid(
            phylip.phylip_rows(body, int(head[position].cells[-1])),
            None,
            True,
            separator,
            source,
        )
        return _laid_out(replace(found, columns=found.ids), "in PHYLIP's layout")
    head, rest = without_row_numbers(head, rest, columns, notes)
    if pairs := find_pairs(head, columns):
        place, name = value_place(
            pairs, source.value_column, source.remembered_value_columns, notes
        )
        _note_titles(head, pairs.rows, has_header=pairs.header is not None, notes=notes)
        listed = without_summaries(
            chain(pairs.rows, rest), notes, {*columns, *source.known_ids}
        )
        table = read_pairs(
            listed, place, separator, source.limits, source.missing_values
        )
        return _matrix(*table, PAIRS).noting(value_columns=[name])
    header, first_rows = layouts.split_header(head, columns)
    _note_titles(head, first_rows, has_header=header is not None, notes=notes)
    named = layouts.rows_are_named(header, first_rows, columns, source.known_ids)
    body = chain(first_rows, rest)
    objects = without_summaries(
        body, notes, {*(header or ()), *columns, *source.known_ids}
    )
    return _read_grid(objects, header, named, separator, source)


def _note_titles(
    head: list[Row], used: list[Row], *, has_header: bool, notes: Notes
) -> None:
    titles = [row for row in head if row not in used and not row.is_comment]
    # Without a header, a row that is as wide as the others could have been the first object.
    is_doubtful = not has_header and any(
        row.width >= used[0].width > 1 for row in titles
    )
    notes.leave_rows(
        max(0, len(titles) - has_header),
        "above the table, without numbers",
        warn=is_doubtful,
    )


def ids_beside(path: Path) -> Path | None:
    """Find the file of ids that PLINK writes beside a matrix: `x.dist.id`, for `x.dist` and for `x.dist.gz`."""
    names = dict.fromkeys([path.name, path.name.removesuffix(".gz")])
    return next(
        (beside for name in names if (beside := path.with_name(f"{name}.id")).exists()),
        None,
    )


def _squared_up(matrix: Dataset, known_ids: Collection[str]) -> Dataset:
    """Bring a matrix of all objects against all into one order, and fill in a triangle that it lacks."""
    row_ids, column_ids, values = matrix.ids, matrix.columns, matrix.values
    if values.shape[0] != values.shape[1]:
        return matrix
    # Against known prototypes, a table is square only by chance, unless its rows include them, each at 0 from itself.
    if not known_ids or (
        set(known_ids) <= set(row_ids or column_ids or ())
        and not np.nan_to_num(values.diagonal()).any()
    ):
        row_ids, column_ids = row_ids or column_ids, column_ids or row_ids
    if (
        row_ids
        and column_ids
        and row_ids != column_ids
        and set(row_ids) == set(column_ids)
    ):
        position_of = {name: position for position, name in enumerate(column_ids)}
        column_ids, values = row_ids, values[:, [position_of[name] for name in row_ids]]
    if row_ids == column_ids and (row_ids or not known_ids):
        if (mirrored := mirror_over_zeros(values)) is not None:
            matrix = _laid_out(
                matrix, "with one triangle mirrored over the zeros of the other"
            )
        elif len(values) > 1 and np.isnan(values[[0, -1], [-1, 0]]).any():
            matrix = _laid_out(matrix, "with one triangle mirrored")
        values = complete(values if mirrored is None else mirrored)
    return replace(matrix, ids=row_ids, columns=column_ids, values=values)


def as_written(source: Source) -> Dataset:
    """Read a file of dissimilarities, with its rows as rows. `source.wanted` are the columns to expect."""
    known_ids, notes = source.wanted or (), Notes()
    found = array_objects(KIND, source) or _read_rows(source, notes)
    if source.value_column is not None and found.reading.layout != PAIRS:
        raise InvalidInputError(
            "value_column: it applies to a list of pairs, and this is a matrix. Leave it out."
        )
    if not (found.ids or found.columns) and (
        path := source.files.get("ids") or ids_beside(source.files[KIND])
    ):
        with naming("ids"):
            ids = read_ids(
                path,
                len(found.values),
                limits=source.limits,
                known_ids={*known_ids, *source.known_ids},
            )
        found = _laid_out(replace(found, ids=ids), "with ids in a second file")
    check_names(found.ids or [], "row ids")
    check_names(found.columns or [], "column ids")
    return _squared_up(found, known_ids).noting(*notes)


def read_file(source: Source) -> Dataset:
    """Read the file of dissimilarities, with a row for each object."""
    matrix, wanted = as_written(source), set(source.wanted or ())
    has_own_order = matrix.columns is None and matrix.values.shape[1] == len(wanted)
    if (
        not wanted <= set(matrix.ids or ())
        or wanted <= set(matrix.columns or ())
        or has_own_order
    ):
        return matrix
    # `mash dist` lists the reference, which is the prototype, first.
    source.limits.check_shape(*matrix.values.T.shape)
    if not matrix.reading.layout.startswith(PAIRS):
        matrix = matrix.noting(
            [
                "The file's rows name the prototypes, so each of its columns was read as a new object."
            ]
        )
    turned = replace(
        matrix, values=matrix.values.T, ids=matrix.columns, columns=matrix.ids
    )
    return _laid_out(turned, "with the prototypes first")
