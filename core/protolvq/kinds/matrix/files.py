"""Files of dissimilarities, with or without ids.

A file holds a square matrix, a triangle, a rectangle, or one pair per line.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import check_names
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError
from protolvq.io.headers import peek
from protolvq.io.margins import without_summaries
from protolvq.io.metadata import read_ids
from protolvq.io.pairs import find_pairs, value_place
from protolvq.io.row import Row
from protolvq.io.row_numbers import without_row_numbers
from protolvq.io.sheet import read_sheet
from protolvq.io.source import Source, errors_about
from protolvq.io.table import array_objects
from protolvq.kinds.matrix import layouts, phylip
from protolvq.kinds.matrix.grid import read_grid
from protolvq.kinds.matrix.shapes import (
    NamedMatrix,
    complete,
    mirror_over_zeros,
    read_pairs,
)

KIND = "dissimilarities"
PAIRS = "one pair per line"
"""The name of the layout of a list of pairs."""


def read_file(source: Source) -> Dataset:
    """Read the file of dissimilarities, with a row for each object."""
    matrix = as_written(source)
    if not _has_prototypes_as_rows(matrix, set(source.wanted or ())):
        return matrix

    n_prototypes, n_objects = matrix.values.shape
    source.limits.check_shape(n_objects, n_prototypes)
    # Pairs need no warning: `mash dist` always lists the reference first.
    if not matrix.reading.layout.startswith(PAIRS):
        warning = (
            "The file's rows name the prototypes, so each of its columns was read as a "
            "new object."
        )
        matrix = matrix.with_notes([warning])
    turned = replace(
        matrix, values=matrix.values.T, ids=matrix.columns, columns=matrix.ids
    )
    turned = turned.with_notes(id_column=None)
    return _noting_layout(turned, "with the prototypes first")


def as_written(source: Source) -> Dataset:
    """Read a file of dissimilarities, with its rows as rows.

    `source.wanted` are the prototypes that a model expects, if there is one.
    """
    notes = Notes()
    matrix = array_objects(KIND, source)
    if matrix is None:
        matrix = _read_sheet(source, notes)
    if source.value_column is not None and matrix.reading.layout != PAIRS:
        raise InvalidInputError(
            "value_column: it applies to a list of pairs, and this is a matrix. "
            "Leave it out."
        )
    if not matrix.ids and not matrix.columns:
        matrix = _with_ids_from_file(matrix, source)
    check_names(matrix.ids or [], "row ids")
    check_names(matrix.columns or [], "column ids")
    return _squared_up(matrix, source.wanted or ()).with_notes(*notes)


def ids_beside(path: Path) -> Path | None:
    """Find the file of ids that PLINK writes beside a matrix.

    That is `x.dist.id`, for `x.dist` and for `x.dist.gz`.
    """
    for name in (path.name, path.name.removesuffix(".gz")):
        beside = path.with_name(f"{name}.id")
        if beside.exists():
            return beside
    return None


def _read_sheet(source: Source, notes: Notes) -> Dataset:
    """Read a text or a workbook: as PHYLIP, as a list of pairs, or as a matrix."""
    prototype_ids = source.wanted or ()
    rows, separator = read_sheet(source.files[KIND], source.limits, notes=notes)
    head, rest = peek(rows)
    rest = (row for row in rest if not row.is_comment)

    count_row = phylip.find_count_row(head)
    if count_row is not None:
        count = int(head[count_row].cells[-1])
        first_lines = (row for row in head[count_row + 1 :] if not row.is_comment)
        return _from_phylip(chain(first_lines, rest), count, separator, source)

    head, rest = without_row_numbers(head, rest, prototype_ids, notes)
    pairs = find_pairs(head, prototype_ids)
    if pairs is None:
        return _from_grid(head, rest, separator, source, notes)

    place, column_name = value_place(pairs, source, notes)
    _note_titles(head, pairs.rows, notes, has_header=pairs.header is not None)
    known_ids = {*prototype_ids, *source.known_ids}
    body = without_summaries(chain(pairs.rows, rest), notes, known_ids)
    matrix = read_pairs(body, place, separator, source)
    return _dataset(matrix, PAIRS).with_notes(value_columns=[column_name])


def _from_phylip(
    lines: Iterator[Row], count: int, separator: str | None, source: Source
) -> Dataset:
    rows = phylip.phylip_rows(lines, count)
    matrix, layout = read_grid(rows, None, separator, source, named=True)
    objects = _dataset(matrix._replace(column_ids=matrix.row_ids), layout)
    return _noting_layout(objects, "in PHYLIP's layout")


def _from_grid(
    head: list[Row],
    rest: Iterator[Row],
    separator: str | None,
    source: Source,
    notes: Notes,
) -> Dataset:
    """Read a matrix or a triangle, which may have a header and a column of ids."""
    prototype_ids = source.wanted or ()
    header, first_rows = layouts.split_header(head, prototype_ids)
    _note_titles(head, first_rows, notes, has_header=header is not None)
    named = layouts.rows_are_named(
        header, first_rows, prototype_ids=prototype_ids, object_ids=source.known_ids
    )
    known_ids = {*(header or ()), *prototype_ids, *source.known_ids}
    body = without_summaries(chain(first_rows, rest), notes, known_ids)
    matrix, layout = read_grid(body, header, separator, source, named=named)
    objects = _dataset(matrix, layout)
    if header and named and not source.training:
        # The heading tells patients' numbers from row numbers.
        has_corner = len(header) > matrix.values.shape[1]
        return objects.with_notes(id_column=header[0] if has_corner else "")
    return objects


def _dataset(matrix: NamedMatrix, layout: str) -> Dataset:
    values, row_ids, column_ids = matrix
    return Dataset(KIND, values, row_ids, column_ids, reading=Reading(layout=layout))


def _noting_layout(matrix: Dataset, detail: str) -> Dataset:
    """Add a detail to the name of the layout that was found."""
    return matrix.with_notes(layout=f"{matrix.reading.layout}, {detail}")


def _note_titles(
    head: list[Row], body: list[Row], notes: Notes, *, has_header: bool
) -> None:
    """Note the rows of `head` that are neither in the `body` nor the header."""
    above = [row for row in head if row not in body and not row.is_comment]
    if has_header:
        n_titles = max(0, len(above) - 1)
        may_be_object = False
    else:
        n_titles = len(above)
        # A row that is as wide as the others could have been the first object.
        may_be_object = any(row.width >= body[0].width > 1 for row in above)
    notes.leave_rows(n_titles, "above the table, without numbers", warn=may_be_object)


def _with_ids_from_file(matrix: Dataset, source: Source) -> Dataset:
    """Name the rows from the request's file of ids, or from one beside the matrix."""
    path = source.files.get("ids") or ids_beside(source.files[KIND])
    if path is None:
        return matrix
    known_ids = {*(source.wanted or ()), *source.known_ids}
    n_rows = len(matrix.values)
    with errors_about("ids"):
        ids = read_ids(path, n_rows, limits=source.limits, known_ids=known_ids)
    return _noting_layout(replace(matrix, ids=ids), "with ids in a second file")


def _squared_up(matrix: Dataset, prototype_ids: Collection[str]) -> Dataset:
    """Give a matrix of all objects against all one order, and both its triangles."""
    values = matrix.values
    if values.shape[0] != values.shape[1]:
        return matrix

    row_ids = matrix.ids
    column_ids = matrix.columns
    if _is_all_against_all(values, row_ids or column_ids or [], prototype_ids):
        # The ids of one side stand for the other too.
        row_ids = matrix.ids or matrix.columns
        column_ids = matrix.columns or matrix.ids

    if row_ids and column_ids and _differ_only_in_order(row_ids, column_ids):
        place_of = {name: place for place, name in enumerate(column_ids)}
        values = values[:, [place_of[name] for name in row_ids]]
        column_ids = row_ids

    matrix = replace(matrix, ids=row_ids, columns=column_ids, values=values)
    # Against prototypes, a table without any ids is taken as it is.
    if row_ids == column_ids and (row_ids or not prototype_ids):
        return _with_both_triangles(matrix)
    return matrix


def _is_all_against_all(
    values: Floats, ids: list[str], prototype_ids: Collection[str]
) -> bool:
    """Tell whether a square table has the same objects as its rows and its columns.

    Against a model's prototypes, a table is square only by chance, unless its objects
    include them, each at 0 from itself.
    """
    if not prototype_ids:
        return True
    if not set(prototype_ids) <= set(ids):
        return False
    return not np.nan_to_num(values.diagonal()).any()


def _differ_only_in_order(first: list[str], second: list[str]) -> bool:
    return first != second and set(first) == set(second)


def _with_both_triangles(matrix: Dataset) -> Dataset:
    """Fill in a triangle that is missing or all zeros, and note that."""
    values = matrix.values
    mirrored = mirror_over_zeros(values)
    if mirrored is not None:
        values = mirrored
        detail = "with one triangle mirrored over the zeros of the other"
        matrix = _noting_layout(matrix, detail)
    elif len(values) > 1 and np.isnan([values[0, -1], values[-1, 0]]).any():
        matrix = _noting_layout(matrix, "with one triangle mirrored")
    return replace(matrix, values=complete(values))


def _has_prototypes_as_rows(matrix: Dataset, prototype_ids: set[str]) -> bool:
    """Tell whether a model's prototypes are the rows, and cannot be the columns."""
    if not prototype_ids <= set(matrix.ids or ()):
        return False
    if prototype_ids <= set(matrix.columns or ()):
        return False
    # Columns without names are taken for the prototypes, if they are as many.
    n_columns = matrix.values.shape[1]
    return matrix.columns is not None or n_columns != len(prototype_ids)
