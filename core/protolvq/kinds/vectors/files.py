"""Tables with one row per object: feature vectors, metadata and lists of ids."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, numbered
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError
from protolvq.io.columns import LABEL_NAMES, Columns, is_numbered, names_columns
from protolvq.io.contents import Table, numeric_array
from protolvq.io.exports import GEO, plain_table
from protolvq.io.headers import holds_numbers, names_an_id_column
from protolvq.io.metadata import ids_of_labels, labelled_ids
from protolvq.io.numbers import is_text
from protolvq.io.row import Row
from protolvq.io.sheet import is_numbered_by_pandas, read_npy
from protolvq.io.source import NO_LIMITS, FileLimits, Source
from protolvq.io.table import Grid, read_table
from protolvq.kinds.vectors.features import has_objects_in_columns, objects_in_columns, objects_in_rows

_SECOND_HEADER = re.compile(r"|\W*(units?|einheit|types?|descriptions?|(uniprot|gene|protein)[ _]?(id|name)?)\W*", re.I)


def _header_and_body(grid: Grid, roles: list[str], source: Source, notes: Notes) -> tuple[list[str], list[Row]]:
    """A file without a header gets one of empty names."""
    header, first, body, above = grid.header, grid.first, grid.rows, [row for row in grid.above if not row.is_comment]
    if not names_columns(header, roles, source.wanted, body, source.known_ids):
        # A first object with several gaps is narrow, as a title is.
        early = [row for row in above if holds_numbers(row.cells[1:]) and is_text(row.name) == is_text(first.name)]
        notes.leave_rows(len(above) - len(early), "above the table, which has no header", warn=True)
        body = [*early, first, *body]
        return [""] * max(len(row.cells) for row in body), body
    notes.leave_rows(len(above), "above the table")
    units = 0
    while len(body) > 1 and _SECOND_HEADER.fullmatch(body[0].name) and _describes_columns(body[0], header, body):
        units, body = units + 1, body[1:]
    notes.leave_rows(units, "of units or descriptions below the header", warn=True)
    return header, body


def _describes_columns(row: Row, header: list[str], body: list[Row]) -> bool:
    """Whether a row has no numbers, and either lacks an id or has words where a later row has numbers."""
    under_words = [cell for above, cell in zip(row.cells, body[-1].cells, strict=False) if is_text(above)]
    lacks_id = not row.name and names_an_id_column(header[0])
    return not any(holds_numbers([cell]) for cell in row.cells) and (lacks_id or holds_numbers(under_words))


def read_vectors(
    path: str | PathLike[str],
    columns: Columns | None = None,
    *,
    id_column: str | None = None,
    features: Collection[str] | None = None,
    known_ids: Collection[str] = (),
    limits: FileLimits = NO_LIMITS,
    missing_values: Sequence[str] = (),
    usual_id_column: str | None = None,
) -> Table:
    """Read a table of numeric features.

    Parameters
    ----------
    path : path
        Delimited text (also gzipped), xlsx, Parquet or .npy, with one row per object. A table with one column per
        object is turned round if its header holds `known_ids`, or its first column the `features`.
    columns : mapping, optional
        From a role to its column's name, such as ``{"label": "dx"}``. By default a column called `label` or `class`
        holds the labels. Without a header, columns are named by their numbers, from "1".
    id_column : str, optional
        The column of ids. By default it is found by its name, or by `known_ids`.
    features : collection of str, optional
        The only features to read. By default every column without a role is one.
    known_ids : collection of str
        Ids that the caller expects, such as those of a labels file.
    limits : FileLimits
        The largest file to accept.
    missing_values : sequence of str
        Further codes for a missing cell, such as "-999".
    usual_id_column : str, optional
        The column to take as ids if the file has it.

    Returns
    -------
    Table
        With `ids`, `feature_names`, `values` and `text`. Missing cells are NaN, and TRUE and FALSE are 1 and 0.

    Raises
    ------
    InvalidInputError
        If the file cannot be read, or could be read in two ways.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("table.csv").write_text("id,crp,smoker,dx\\ns1,12.5,TRUE,case\\ns2,-999,FALSE,control\\n")
    >>> table = read_vectors("table.csv", {"label": "dx"}, missing_values=["-999"])
    >>> table.ids, table.feature_names, table.text["label"]
    (['s1', 's2'], ['crp', 'smoker'], ['case', 'control'])
    >>> table.values.tolist()
    [[12.5, 1.0], [nan, 0.0]]
    """
    roles, wanted = {"label": None} if columns is None else columns, None if features is None else list(features)
    source = Source({}, roles, id_column, usual_id_column, wanted, missing_values, limits=limits, known_ids=known_ids)
    return _read(Path(path), source)


def _read(path: Path, source: Source) -> Table:
    if (array := read_npy(path)) is not None:
        values = MissingCodes(source.missing_values).as_nan(numeric_array(array, source.limits))
        return Table(None, {}, None, values, Reading(layout="a .npy array"))
    source, features, notes = replace(source, known_ids=set(source.known_ids)), source.wanted or (), Notes()
    roles, layout = [*LABEL_NAMES, *filter(None, [source.id_column, *source.roles.values()])], ""

    def unwrap(rows: Iterator[Row]) -> Iterator[Row]:
        nonlocal layout
        layout, rows = plain_table(rows, features, notes)
        return rows

    names = {*source.known_ids, *features}
    grid, rest = read_table(path, source.limits, notes, [*roles, *features], names=names, unwrap=unwrap)
    header, body = _header_and_body(grid, roles, source, notes)
    is_turned = layout == GEO or has_objects_in_columns(header, body, source)
    read = objects_in_columns if is_turned else objects_in_rows
    table = read(header, body, chain(body, rest), grid.separator, source, notes)
    table.reading.layout = f"{layout} with one {'column' if is_turned else 'row'} per object"
    table.reading.layout += "" if any(header) else " and no header"
    table.reading.left_out = notes.left_out
    return replace(table, warnings=notes.warnings)


def vector_objects(kind: str, source: Source) -> Dataset:
    """Read the file of the field `kind` as a table of numbers."""
    path, named = source.files[kind], source.id_column
    # Where the labels file has the named column, the data may call its own ids otherwise.
    is_optional = named is not None and not is_numbered(named) and ids_of_labels(source, named)
    known_ids = labelled_ids(source)
    source = replace(source, remembered_id_column=named or source.remembered_id_column, known_ids=known_ids)
    table = _read(path, replace(source, id_column=None) if is_optional else source)
    ids, warnings = table.ids, table.warnings
    if ids is None and set(known_ids) >= set(numbered(len(table.values))) and is_numbered_by_pandas(path):
        ids = numbered(len(table.values))
    if ids is None and is_optional:
        raise InvalidInputError(f"id_column: there is no column {named!r}, and no other holds the labels file's ids.")
    if ids is None and not source.training and table.reading.left_out and not source.files.keys() & {"ids", "labels"}:
        warnings.append(
            "No column of ids was found, so the rows are numbered from 0. If one of the unused columns holds the ids, "
            "name it in id_column (--id-column)."
        )
    return Dataset(kind, table.values, ids, table.feature_names, table.text, warnings, table.reading)
