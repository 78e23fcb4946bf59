"""A matrix file or a table of vectors, as objects."""

from collections.abc import Collection
from contextlib import suppress

from protolvq.data.objects import Objects, numbered
from protolvq.data.source import Source
from protolvq.errors import InvalidInputError
from protolvq.formats.columns import is_numbered
from protolvq.formats.matrix import ids_beside, read_matrix
from protolvq.formats.sheet import is_numbered_by_pandas
from protolvq.formats.table import read_metadata, read_vectors

__all__ = ["ids_beside", "labelled_ids", "matrix_objects", "vector_objects"]


def _ids_of_labels(source: Source, id_column: str | None) -> Collection[str]:
    if "labels" in source.files:
        with suppress(InvalidInputError):
            table = read_metadata(
                source.files["labels"],
                {},
                id_column=id_column,
                usual_id_column=source.remembered_id_column,
                limits=source.limits,
            )
            return set(table.ids or ())
    return ()


def labelled_ids(source: Source) -> Collection[str]:
    """Give the labels' ids. They tell a column of numeric ids from a feature, and rows from columns."""
    return _ids_of_labels(source, source.id_column) or _ids_of_labels(source, None) or source.known_ids


def matrix_objects(kind: str, source: Source) -> Objects:
    """Read the file of the field `kind` as dissimilarities."""
    matrix = read_matrix(
        source.files[kind],
        source.files.get("ids"),
        limits=source.limits,
        known_ids=source.wanted or (),
        object_ids=labelled_ids(source),
        missing_values=source.missing_values,
        value_column=source.value_column,
        usual_value_columns=source.remembered_value_columns,
    )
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
    return Objects(kind, values, rows, columns, warnings=warnings, reading=matrix.reading)


def vector_objects(kind: str, source: Source) -> Objects:
    """Read the file of the field `kind` as a table of numbers."""
    path, named = source.files[kind], source.id_column
    # Where the labels file has the named column, the data may call its own ids otherwise.
    is_optional = named is not None and not is_numbered(named) and _ids_of_labels(source, named)
    known_ids = labelled_ids(source)
    table = read_vectors(
        path,
        source.roles,
        id_column=None if is_optional else named,
        usual_id_column=named or source.remembered_id_column,
        features=source.wanted,
        known_ids=known_ids,
        limits=source.limits,
        missing_values=source.missing_values,
    )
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
    return Objects(kind, table.values, ids, table.feature_names, table.text, warnings, table.reading)
