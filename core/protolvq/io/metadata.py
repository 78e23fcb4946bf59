"""Files of labels and other metadata, and lists of ids."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.reading import NOTHING_READ, Notes, Reading
from protolvq.errors import InvalidInputError, listing
from protolvq.io.columns import (
    LABEL_NAMES,
    Columns,
    column_names,
    id_place,
    is_numbered,
    locate,
    name_key,
)
from protolvq.io.headers import names_an_id_column
from protolvq.io.numbers import is_number
from protolvq.io.row import Row
from protolvq.io.sheet import read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits, Source
from protolvq.io.table import columns_read, full_rows, note_titles, read_table

_FAMILY_AND_INDIVIDUAL = "FID and IID"


@dataclass(frozen=True, eq=False)
class Table:
    """A table with one row per object.

    Attributes
    ----------
    ids : list of str or None
        None if the file has no column of ids.
    text : dict
        The columns that were found, by role, such as `text["label"]`.
    feature_names : list of str or None
        None if the file has no header, or was read as metadata.
    values : ndarray
        Objects x features. Missing cells are NaN.
    reading : Reading
        The layout, the columns that were used, and what was left out.
    warnings : list of str
        What the sender should check.
    others : dict
        Of metadata, the columns without a role, by name.
    """

    ids: list[str] | None
    text: dict[str, list[str]]
    feature_names: list[str] | None = None
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))
    reading: Reading = NOTHING_READ
    warnings: list[str] = field(default_factory=list)
    others: dict[str, list[str]] = field(default_factory=dict)


def _plink_ids(
    families: Sequence[str], individuals: Sequence[str], known_ids: Collection[str]
) -> list[str]:
    """PLINK needs only the pair to be unique. Where the individual's id is not, they are joined as PLINK does."""
    pairs = [
        f"{family}_{individual}"
        for family, individual in zip(families, individuals, strict=True)
    ]
    alone, together = (
        len(set(ids).intersection(known_ids)) for ids in (individuals, pairs)
    )
    repeats = len(set(individuals)) < len(set(pairs))
    return (
        pairs
        if together > alone or (repeats and together == alone)
        else list(individuals)
    )


def _is_data(
    first: Row,
    body: list[Row],
    named: Collection[str],
    known_ids: Collection[str],
    count: int | None,
) -> bool:
    """Whether the first row describes an object, so that there is no header."""
    cells = [cell.strip() for cell in first.cells]
    keys = {name_key(name) for name in named if not is_number(name)}
    if not keys.isdisjoint(map(name_key, cells)):
        return False
    if not {cells[0], "_".join(cells[:2])}.isdisjoint(known_ids) or (
        len(cells) > 2 and cells[1] in known_ids
    ):
        return True
    if names_an_id_column(cells[0]) or len(cells) > 2:
        return False
    classes = [row.cells[-1].strip() for row in body]
    if cells[-1] in classes:
        return count in (None, len(body) + 1) or len(cells) == 2
    # A word that never comes again heads the column, even if a label is lacking below it.
    return len(body) + 1 == count and (
        len(body) < 10 or 2 * len(set(classes)) > len(body)
    )


def _has_plink_ids(
    header: list[str], body: list[Row], known_ids: Collection[str]
) -> bool:
    if [name_key(name) for name in header[:2]] == ["fid", "iid"]:
        return True
    if len(header) < 3 or any(header) or not body:
        return False
    family, individual = (cell.strip() for cell in body[0].cells[:2])
    return (
        family == individual
        or f"{family}_{individual}" in known_ids
        or (family not in known_ids and individual in known_ids)
    )


def read_metadata(
    path: str | PathLike[str],
    columns: Columns | None = None,
    *,
    id_column: str | None = None,
    known_ids: Collection[str] = (),
    count: int | None = None,
    limits: FileLimits = NO_LIMITS,
    missing_values: Sequence[str] = (),
    usual_id_column: str | None = None,
    optional: Collection[str] = (),
) -> Table:
    """Read labels, groups and other columns of text.

    Parameters
    ----------
    path : path
        Delimited text (also gzipped), xlsx or Parquet, with one row per object.
    columns : mapping, optional
        From a role to its column's name, such as ``{"label": "dx"}``. By default the labels are read from the
        column called `label` or `class`, or else from the only column beside the ids.
    id_column : str, optional
        The column of ids. By default it is found by its name, or by `known_ids`.
    known_ids : collection of str
        The ids of the data that the file describes.
    count : int, optional
        The number of objects in that data. It tells a first row from a header.
    limits : FileLimits
        The largest file to accept.
    missing_values : sequence of str
        Codes for a missing cell. They are read as empty.
    usual_id_column : str, optional
        The column to take as ids if the file has it.
    optional : collection of str
        Roles that the file may lack. Their columns are never guessed.

    Returns
    -------
    Table
        With `ids`, `text` by role, and all further columns in `others`.

    Raises
    ------
    InvalidInputError
        If the file cannot be read, or could be read in two ways.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("metadata.csv").write_text("id,site,dx\\ns1,north,case\\ns2,south,control\\n")
    >>> table = read_metadata("metadata.csv", {"label": "dx"})
    >>> table.ids, table.text, table.others
    (['s1', 's2'], {'label': ['case', 'control']}, {'site': ['north', 'south']})
    """
    columns, notes = {"label": None} if columns is None else columns, Notes()
    named = [*LABEL_NAMES, *filter(None, [id_column, *columns.values()])]
    grid, rest = read_table(Path(path), limits, notes, named, names=None)
    header, body = grid.header, [*grid.rows, *rest]
    note_titles(grid, notes)
    if _is_data(grid.first, body, named, known_ids, count):
        header, body = [""] * len(header), [grid.first, *body]
    body, names = (
        list(full_rows(body, len(header), limits, may_end_early=True)),
        column_names(header),
    )
    places = locate(
        names,
        {role: columns[role] for role in columns if role in optional},
        required=False,
    )
    places |= locate(
        names,
        {role: columns[role] for role in columns if role not in optional},
        required=True,
    )
    places |= locate(names, {"id": id_column} if id_column else {}, required=True)

    ids, id_name, used = None, None, set(places.values())
    if "id" not in places and _has_plink_ids(header, body, known_ids):
        families, individuals = ([row.cells[i].strip() for row in body] for i in (0, 1))
        ids, id_name, used = (
            _plink_ids(families, individuals, known_ids),
            _FAMILY_AND_INDIVIDUAL,
            used | {0, 1},
        )
    elif "id" not in places and len(header) > 1:
        place = id_place(
            header if any(header) else names, body, used, known_ids, usual_id_column
        )
        if place is not None or (known_ids and 0 not in used):
            places["id"] = place or 0
    if "id" in places:
        used.add(place := places.pop("id"))
        ids, id_name = [row.cells[place].strip() for row in body], names[place]
        if place > 0 and any(header) and not header[0] and 0 not in used:
            used.add(0)
            notes.left_out.append("the first column (it has no name)")
    others = [i for i in range(len(header)) if i not in used]
    if "label" in columns and "label" not in places and "label" not in optional:
        if len(others) != 1:
            raise InvalidInputError(
                f"label_column: say which column holds the labels. The columns are {listing(names, 40)}."
            )
        places["label"] = others.pop()

    codes = MissingCodes(missing_values)
    cells = {
        i: codes.blanked([row.cells[i].strip() for row in body])
        for i in [*places.values(), *others]
    }
    reading = columns_read(
        names, places, layout="a table", id_column=id_name, left_out=notes.left_out
    )
    text = {role: cells[place] for role, place in places.items()}
    return Table(
        ids,
        text,
        reading=reading,
        warnings=notes.warnings,
        others={names[i]: cells[i] for i in others},
    )


def read_ids(
    path: str | PathLike[str],
    count: int | None = None,
    *,
    limits: FileLimits = NO_LIMITS,
    known_ids: Collection[str] = (),
) -> list[str]:
    """Read a file that names the rows of a bare matrix.

    Parameters
    ----------
    path : path
        One id per line, or PLINK's two columns FID and IID. The id is then the IID, or `FID_IID` where IIDs repeat.
    count : int, optional
        How many ids there must be.
    limits : FileLimits
        The largest file to accept.
    known_ids : collection of str
        Ids that the caller expects. They decide between IID and `FID_IID`.

    Returns
    -------
    list of str
        The ids, in the file's order.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("plink.dist.id").write_text("smith\\t1\\nsmith\\t2\\njones\\t1\\n")
    >>> read_ids("plink.dist.id")
    ['smith_1', 'smith_2', 'jones_1']
    """
    rows = list(read_sheet(Path(path), limits, spaces_separate=False).rows)
    rows = [row for row in rows if not row.is_comment or len(rows) == count]
    if any(len(row.cells) > 2 for row in rows):
        raise InvalidInputError(
            "the file of ids has more than two columns. Give one id per line."
        )
    if rows and len(rows) != count and names_an_id_column(rows[0].cells[-1]):
        del rows[0]
    if count is not None and len(rows) != count:
        raise InvalidInputError(
            f"there are {len(rows)} ids for {count} rows. Give one id for each row."
        )
    if uneven := next(
        (row for row in rows if len(row.cells) != len(rows[0].cells)), None
    ):
        raise InvalidInputError(
            f"line {uneven.line}: give every line one id, or every line PLINK's two."
        )
    ids = [row.cells[-1].strip() for row in rows]
    return (
        _plink_ids([row.name for row in rows], ids, known_ids)
        if all(len(row.cells) == 2 for row in rows)
        else ids
    )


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


def with_label_ids(source: Source) -> Source:
    """Add the labels' ids as known ones. They tell a column of numeric ids from a feature, and rows from columns."""
    named = source.id_column
    by_name = _ids_of_labels(source, named) if named else ()
    return replace(
        source,
        known_ids=by_name or _ids_of_labels(source, None) or set(source.known_ids),
        remembered_id_column=named or source.remembered_id_column,
        id_column_is_elsewhere=bool(by_name) and not is_numbered(named or ""),
    )
