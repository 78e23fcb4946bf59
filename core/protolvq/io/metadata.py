"""Files of labels and other metadata, and lists of ids."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.cells import as_number
from protolvq.dataset.ids import counts_rows, name_key
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.reading import NOTHING_READ, Notes, Reading
from protolvq.errors import InvalidInputError, asking, choice, listing, question
from protolvq.io.columns import (
    LABEL_NAMES,
    MOST_COLUMNS_LISTED,
    Columns,
    column_names,
    header_cells,
    is_numbered,
    locate,
)
from protolvq.io.headerless import Clues, holds_classes, is_like_the_ids, is_object
from protolvq.io.headers import names_an_id_column
from protolvq.io.id_column import id_place
from protolvq.io.numbers import is_text
from protolvq.io.sheet import read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits, Source
from protolvq.io.table import Grid, columns_read, full_rows, note_titles, read_table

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


class _Ids(NamedTuple):
    """A table's ids, the name of their column, and the places that they use up."""

    values: list[str] | None
    column: str | None
    places: set[int]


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
    classes: Collection[str] = (),
) -> Table:
    """Read labels, groups and other columns of text.

    Parameters
    ----------
    path : path
        Delimited text (also gzipped), xlsx, Parquet, SPSS or Stata, with one row per
        object.
    columns : mapping, optional
        From a role to its column's name, such as ``{"label": "dx"}``. By default the
        labels are read from the column called `label` or `class`, or else from the only
        column beside the ids.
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
    classes : collection of str
        The classes that the labels are among. They tell a first row from a header, and
        the labels from the ids.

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
    >>> lines = ["id,site,dx", "s1,north,case", "s2,south,control"]
    >>> _ = Path("metadata.csv").write_text("\\n".join(lines))
    >>> table = read_metadata("metadata.csv", {"label": "dx"})
    >>> table.ids, table.text, table.others
    (['s1', 's2'], {'label': ['case', 'control']}, {'site': ['north', 'south']})
    """
    if columns is None:
        columns = {"label": None}
    notes = Notes()
    expected = [*LABEL_NAMES, *filter(None, [id_column, *columns.values()])]
    clues = Clues(expected, known_ids, count, classes)
    grid = _read_whole_table(Path(path), limits, notes, clues)
    names = column_names(grid.header)

    places = _locate_roles(names, columns, optional, id_column)
    grid.check_is_header(places, {**columns, "id": id_column}, known_ids)
    needs_labels = "label" in columns and "label" not in optional
    if needs_labels and "label" not in places:
        place_of_classes = _place_of_classes(grid, places.values(), classes)
        if place_of_classes is not None:
            places["label"] = place_of_classes
    ids = _find_ids(grid, places, clues, usual_id_column, notes)
    places.pop("id", None)
    used = {*places.values(), *ids.places}
    others = [place for place in range(len(names)) if place not in used]
    if needs_labels and "label" not in places:
        if len(others) != 1:
            raise _which_labels([names[place] for place in others], names)
        places["label"] = others.pop()

    codes = MissingCodes(missing_values)
    cells = {
        place: codes.blanked(grid.column(place))
        for place in [*places.values(), *others]
    }
    reading = columns_read(
        names, places, layout="a table", id_column=ids.column, left_out=notes.left_out
    )
    return Table(
        ids=ids.values,
        text={role: cells[place] for role, place in places.items()},
        reading=reading,
        warnings=notes.warnings,
        others={names[place]: cells[place] for place in others},
    )


def _which_labels(candidates: list[str], names: list[str]) -> InvalidInputError:
    shown = listing(names, MOST_COLUMNS_LISTED)
    if not candidates:
        return InvalidInputError(
            f"label_column: there is no column for the labels. The columns are {shown}."
        )
    text = f"Which column holds the labels? The columns are {shown}."
    offered = candidates[:MOST_COLUMNS_LISTED]
    choices = [choice(name, label_column=name) for name in offered]
    return asking(question(None, text, *choices))


def _read_whole_table(
    path: Path, limits: FileLimits, notes: Notes, clues: Clues
) -> Grid:
    """Read all rows, each as wide as the header. Without one, its names are empty."""
    grid, rest = read_table(path, limits, notes, clues.names, names=None)
    body = [*grid.rows, *(row for row in rest if not row.is_comment)]
    grid = replace(grid, rows=body)
    # A header that was joined from two rows is no object.
    is_one_row = grid.header[-len(grid.first.cells) :] == header_cells(grid.first)
    if is_one_row and is_object(grid.first, body, clues):
        grid = _without_header(grid, clues)
    note_titles(grid, notes)
    rows = list(full_rows(grid.rows, len(grid.header), limits, may_end_early=True))
    return replace(grid, rows=rows)


def _without_header(grid: Grid, clues: Clues) -> Grid:
    """Take the first row as an object, and any that passed for a title by a gap."""
    rows = [grid.first, *grid.rows]
    early_objects = [
        row
        for row in grid.titles
        if row.name in clues.ids
        or is_like_the_ids(row, rows)
        or any(holds_classes([cell], clues.classes) for cell in row.cells[1:])
    ]
    above = [row for row in grid.above if row not in early_objects]
    rows = [*early_objects, *rows]
    width = max(len(row.cells) for row in rows)
    return replace(grid, header=[""] * width, rows=rows, above=above)


def _place_of_classes(
    grid: Grid, taken: Collection[int], classes: Collection[str]
) -> int | None:
    """Find the only column that holds the classes, where no other can be meant."""
    # Any further column may hold 0 and 1, or yes and no. And one with a heading may
    # hold the model's own answers.
    are_plain = all(as_number(name) is not None for name in classes)
    width = len(grid.header)
    if not classes or (width > 2 and (are_plain or any(grid.header))):
        return None
    fitting = [
        place
        for place in range(width)
        if place not in taken and holds_classes(grid.column(place), classes)
    ]
    return fitting[0] if len(fitting) == 1 else None


def _locate_roles(
    names: list[str], columns: Columns, optional: Collection[str], id_column: str | None
) -> dict[str, int]:
    """Give the places of the roles' columns, and that of the ids if it was named."""
    may_lack = {role: name for role, name in columns.items() if role in optional}
    must_have = {role: name for role, name in columns.items() if role not in optional}
    places = locate(names, may_lack, required=False)
    places |= locate(names, must_have, required=True)
    if id_column:
        places |= locate(names, {"id": id_column}, required=True)
    return places


def _find_ids(
    grid: Grid,
    places: Mapping[str, int],
    clues: Clues,
    usual_id_column: str | None,
    notes: Notes,
) -> _Ids:
    """Read the ids: from the column in `places`, PLINK's two, or one that is found."""
    header = grid.header
    taken = set(places.values())
    if "id" in places:
        place: int | None = places["id"]
    elif _has_plink_ids(grid, taken, clues.ids):
        ids = _plink_ids(grid.column(0), grid.column(1), clues.ids)
        return _Ids(ids, _FAMILY_AND_INDIVIDUAL, {0, 1})
    else:
        place = _guess_id_place(grid, taken, clues, usual_id_column)
    if place is None:
        return _Ids(values=None, column=None, places=set())

    used = {place}
    has_nameless_first_column = any(header) and not header[0]
    if has_nameless_first_column and place > 0 and 0 not in taken:
        used.add(0)
        notes.left_out.append("the first column (it has no name)")
    return _Ids(grid.column(place), column_names(header)[place], used)


def _guess_id_place(
    grid: Grid, taken: set[int], clues: Clues, usual: str | None
) -> int | None:
    if len(grid.header) < 2:
        return None
    header = grid.header if any(grid.header) else column_names(grid.header)
    place = id_place(header, grid.rows, taken, clues.ids, usual)
    if place is not None:
        return place
    # Where the data has ids, a free first column is taken for this file's.
    if clues.ids and 0 not in taken:
        return 0
    free = [place for place in range(len(header)) if place not in taken]
    if not clues.classes or not free:
        return None
    if any(grid.header):
        is_only_text = len(free) == 1 and all(map(is_text, grid.column(free[0])))
        return free[0] if is_only_text else None
    # Beside further columns, 1, 2, 3... may only number the rows.
    if len(header) > 2 and counts_rows(grid.column(free[0])):
        return None
    return free[0]


def _has_plink_ids(grid: Grid, taken: set[int], known_ids: Collection[str]) -> bool:
    """Tell a table that begins with PLINK's ids of a family and an individual."""
    if [name_key(name) for name in grid.header[:2]] == ["fid", "iid"]:
        return True
    if len(grid.header) < 3 or any(grid.header) or not grid.rows or 1 in taken:
        return False
    family, individual = (cell.strip() for cell in grid.rows[0].cells[:2])
    if f"{family}_{individual}" in known_ids:
        return True
    if family == individual:
        # The object 1 may also have the label 1.
        return 2 * len(set(grid.column(1))) > len(grid.rows)
    return family not in known_ids and individual in known_ids


def _plink_ids(
    families: Sequence[str], individuals: Sequence[str], known_ids: Collection[str]
) -> list[str]:
    """Give the individuals' ids, or FID_IID if more of `known_ids` are written so.

    PLINK needs only the pair to be unique. So where `known_ids` do not decide and an
    individual's id is not unique, the two are joined as PLINK does.
    """
    pairs = zip(families, individuals, strict=True)
    joined = [f"{family}_{individual}" for family, individual in pairs]
    n_known_alone = len(set(individuals).intersection(known_ids))
    n_known_joined = len(set(joined).intersection(known_ids))
    if n_known_joined == n_known_alone:
        needs_family = len(set(individuals)) < len(set(joined))
    else:
        needs_family = n_known_joined > n_known_alone
    return joined if needs_family else list(individuals)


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
        One id per line, or PLINK's two columns FID and IID. The id is then the IID, or
        `FID_IID` where IIDs repeat.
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
    # Where the count is right as it is, no line is a comment or a header.
    if len(rows) != count:
        rows = [row for row in rows if not row.is_comment]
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
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            raise InvalidInputError(
                f"line {row.line}: give every line one id, or every line PLINK's two."
            )

    ids = [row.cells[-1].strip() for row in rows]
    if rows and len(rows[0].cells) == 2:
        families = [row.name for row in rows]
        return _plink_ids(families, ids, known_ids)
    return ids


def with_label_ids(source: Source) -> Source:
    """Add the ids of the labels file as known ones.

    They tell a column of numeric ids from a feature, and rows from columns.
    """
    named = source.id_column
    in_named_column = _ids_of_labels(source, named) if named else set()
    label_ids = in_named_column or _ids_of_labels(source, id_column=None)
    # Every file has a column of some number, so only a name shows which is meant.
    is_in_labels_file = bool(in_named_column) and not is_numbered(named or "")
    return replace(
        source,
        known_ids=label_ids or set(source.known_ids),
        remembered_id_column=named or source.remembered_id_column,
        id_column_is_elsewhere=is_in_labels_file,
    )


def _ids_of_labels(source: Source, id_column: str | None) -> set[str]:
    """Give the ids of the labels file, or none if it cannot be read this way."""
    if "labels" not in source.files:
        return set()
    try:
        table = read_metadata(
            source.files["labels"],
            columns={},
            id_column=id_column,
            usual_id_column=source.remembered_id_column,
            limits=source.limits,
        )
    except InvalidInputError:
        return set()
    return set(table.ids or ())
