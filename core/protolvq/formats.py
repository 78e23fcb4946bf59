"""Matrices, feature tables and metadata, from files as other tools write them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from protolvq.dataset.arrays import Floats
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.reading import Reading
from protolvq.io.columns import Columns
from protolvq.io.metadata import Table, read_ids, read_metadata
from protolvq.io.source import NO_LIMITS, FileLimits, Source
from protolvq.kinds.matrix.files import PAIRS, as_written
from protolvq.kinds.vectors.files import read_features

__all__ = [
    "FileLimits",
    "Matrix",
    "Table",
    "read_ids",
    "read_matrix",
    "read_metadata",
    "read_vectors",
]


@dataclass(frozen=True, eq=False)
class Matrix:
    """A table of dissimilarities.

    Attributes
    ----------
    row_ids, column_ids : list of str or None
        None where the file has none. Where rows and columns hold the same ids, they are
        in one order.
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
    from_pairs: bool
    reading: Reading
    warnings: list[str]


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
        Delimited text (also gzipped), xlsx, Parquet or .npy. A triangle is mirrored,
        also if zeros fill the other.
    ids : path, optional
        A file that names the rows of a bare matrix. PLINK's `.id` file beside the
        matrix is found by itself.
    limits : FileLimits
        The largest file to accept.
    known_ids : collection of str
        Columns that the caller expects, such as a model's prototypes. They tell a
        header of numeric ids from data.
    object_ids : collection of str
        Rows that the caller expects, such as the ids of a labels file.
    missing_values : sequence of str
        Further codes for a missing cell.
    value_column : str, optional
        In a list of pairs, the name or number of the column that holds the
        dissimilarity.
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
    files = {"dissimilarities": Path(path)}
    if ids:
        files["ids"] = Path(ids)
    source = Source(
        files,
        wanted=list(known_ids),
        missing_values=missing_values,
        limits=limits,
        value_column=value_column,
        remembered_value_columns=list(usual_value_columns),
        known_ids=object_ids,
    )
    objects = as_written(source)
    return Matrix(
        row_ids=objects.ids,
        column_ids=objects.columns,
        values=objects.values,
        from_pairs=objects.reading.layout.startswith(PAIRS),
        reading=objects.reading,
        warnings=list(objects.warnings),
    )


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
        Delimited text (also gzipped), xlsx, Parquet or .npy, with one row per object. A
        table with one column per object is turned round if its header holds
        `known_ids`, or its first column the `features`.
    columns : mapping, optional
        From a role to its column's name, such as ``{"label": "dx"}``. By default a
        column called `label` or `class` holds the labels. Without a header, columns are
        named by their numbers, from "1".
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
        With `ids`, `feature_names`, `values` and `text`. Missing cells are NaN, and
        TRUE and FALSE are 1 and 0.

    Raises
    ------
    InvalidInputError
        If the file cannot be read, or could be read in two ways.

    Examples
    --------
    >>> from pathlib import Path
    >>> lines = ["id,crp,smoker,dx", "s1,12.5,TRUE,case", "s2,-999,FALSE,control"]
    >>> _ = Path("table.csv").write_text("\\n".join(lines))
    >>> table = read_vectors("table.csv", {"label": "dx"}, missing_values=["-999"])
    >>> table.ids, table.feature_names, table.text["label"]
    (['s1', 's2'], ['crp', 'smoker'], ['case', 'control'])
    >>> table.values.tolist()
    [[12.5, 1.0], [nan, 0.0]]
    """
    source = Source(
        {"vectors": Path(path)},
        roles={"label": None} if columns is None else columns,
        id_column=id_column,
        remembered_id_column=usual_id_column,
        wanted=None if features is None else list(features),
        missing_values=missing_values,
        limits=limits,
        known_ids=set(known_ids),
    )
    objects = read_features("vectors", source)
    codes = MissingCodes(missing_values)
    return Table(
        ids=objects.ids,
        text={role: codes.blanked(cells) for role, cells in objects.text.items()},
        feature_names=objects.columns,
        values=objects.values,
        reading=objects.reading,
        warnings=list(objects.warnings),
    )
