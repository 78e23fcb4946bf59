"""A matrix file or a table of vectors, as objects."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from protolvq.data.objects import Objects
from protolvq.data.source import Source
from protolvq.errors import InvalidInputError
from protolvq.formats.matrix import read_matrix
from protolvq.formats.table import read_metadata, read_vectors


def labelled_ids(source: Source) -> Collection[str]:
    """The labels file's ids. They tell a column of numeric ids from a feature, and rows from columns."""
    if "labels" in source.files and source.id_column is None:
        with suppress(InvalidInputError):
            return set(read_metadata(source.files["labels"], {}, limits=source.limits).ids or ())
    return ()


def matrix_objects(kind: str, source: Source) -> Objects:
    """Read the file of the field `kind` as dissimilarities."""
    wanted = set(source.wanted or ())
    matrix = read_matrix(source.files[kind], limits=source.limits, known_ids=source.wanted or ())
    rows, columns = matrix.row_ids, matrix.column_ids
    # `mash dist` lists the reference, which is the prototype, first.
    if wanted and matrix.from_pairs and wanted <= set(rows or ()) and not wanted <= set(columns or ()):
        return Objects(kind, matrix.values.T, columns, rows)
    return Objects(kind, matrix.values, rows, columns)


def vector_objects(kind: str, source: Source) -> Objects:
    """Read the file of the field `kind` as a table of numbers."""
    table = read_vectors(
        source.files[kind],
        source.roles,
        id_column=source.id_column,
        features=source.wanted,
        known_ids=labelled_ids(source),
        limits=source.limits,
    )
    return Objects(kind, table.values, table.ids, table.feature_names, table.text)


def ids_beside(path: Path) -> Path | None:
    """Find the file of ids that PLINK writes beside a matrix."""
    beside = path.with_name(path.name + ".id")
    return beside if beside.exists() else None
