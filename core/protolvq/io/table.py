"""The one reader of tables.

It finds the header and the columns with a role. Each kind then asks for its values.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from protolvq.dataset.dictionary import Dictionary
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.columns import LABEL_NAMES, Columns, column_names, locate
from protolvq.io.first_row import header_or_object, may_be_an_object
from protolvq.io.header_row import split_header
from protolvq.io.headers import HEAD_ROWS, holds_numbers, peek
from protolvq.io.id_column import id_place
from protolvq.io.margins import without_summaries
from protolvq.io.numbers import is_text
from protolvq.io.row import Row
from protolvq.io.sheet import read_npy, read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits, Source

# So many columns do not count against the limit on features, since they may have roles.
_SPARE_COLUMNS = 4


@dataclass(frozen=True)
class Grid:
    """A table of text cells.

    Attributes
    ----------
    header : list of str
        The columns' names. All are empty where the table has no header.
    rows : list of Row
        The rows below it. Until the table is `completed`, only the first ones.
    separator : str or None
        What stood between the cells, if the file is delimited text.
    first : Row
        The row that the header came from.
    above : sequence of Row
        The rows before that.
    """

    header: list[str]
    rows: list[Row]
    separator: str | None
    first: Row
    above: Sequence[Row] = ()

    @property
    def titles(self) -> list[Row]:
        """The rows above the table that are no comments."""
        return [row for row in self.above if not row.is_comment]

    def column(self, place: int) -> list[str]:
        """Give one column's cells, without the space around them."""
        return [row.cell(place) for row in self.rows]

    def picked(self, places: Sequence[int]) -> Self:
        """Give the table of some columns."""
        header = [self.header[place] for place in places]
        rows = []
        for row in self.rows:
            cells = [row.cells[place] for place in places]
            rows.append(Row(row.line, cells, len(places)))
        return replace(self, header=header, rows=rows)

    def transposed(self) -> Self:
        """Turn the columns into rows. These stand on no line of the file."""
        columns = zip(self.header, *(row.cells for row in self.rows), strict=True)
        header = [cell.strip() for cell in next(columns)]
        rows = [Row(line=0, cells=list(cells), width=len(cells)) for cells in columns]
        return replace(self, header=header, rows=rows)

    def completed(
        self,
        rest: Iterable[Row],
        check: Callable[[int], None],
        *,
        may_end_early: bool = False,
    ) -> Self:
        """Add the remaining rows, and make all as wide as the header.

        `check` sees their growing number, so that it can refuse early. With
        `may_end_early`, a short row is filled up with empty cells and not refused.
        """
        all_rows = chain(self.rows, rest)
        width = len(self.header)
        kept: list[Row] = []
        for row in full_rows(all_rows, width, NO_LIMITS, may_end_early=may_end_early):
            kept.append(row)
            check(len(kept))
        if not kept:
            raise InvalidInputError(
                "there are no rows below the header. Send a table with its values."
            )
        return replace(self, rows=kept)

    def headerless(self) -> Self:
        """Give the table in which `first` is an object, and there is no header.

        Rows of numbers above it are objects too. Their gaps made them pass for titles.
        """
        is_named = is_text(self.first.name)
        early_objects = [
            row
            for row in self.titles
            if holds_numbers(row.cells[1:]) and is_text(row.name) == is_named
        ]
        rows = [*early_objects, self.first, *self.rows]
        above = [row for row in self.above if row not in early_objects]
        width = max(len(row.cells) for row in rows)
        return replace(self, header=[""] * width, rows=rows, above=above)

    def check_is_header(
        self,
        places: Mapping[str, int],
        columns: Columns,
        known_ids: Collection[str],
        dictionary: Dictionary | None = None,
    ) -> None:
        """Ask about a first object that passes for the header because it was named.

        `places` are those of the roles, of which `columns` names some. A column that
        the `dictionary` describes shows that it is the header.
        """
        named = {role: place for role, place in places.items() if columns.get(role)}
        if not named or not any(self.header):
            return
        if dictionary:
            entries = (dictionary.get(self.header[place]) for place in named.values())
            if any(entry and entry.is_described for entry in entries):
                return
        body = self.rows[:HEAD_ROWS]
        if may_be_an_object(self.header, body, named.values(), known_ids):
            has_dictionary = dictionary is not None
            raise header_or_object(self.header, named, has_dictionary=has_dictionary)

    def roles(self, source: Source, values: Collection[int] = ()) -> dict[str, int]:
        """Give the places of the columns that have a role, and that of the ids.

        `values` are the places of columns that are known to hold values. One of those
        gets a role only where the sender names it.
        """
        names = column_names(self.header)
        places = {}
        for role, place in locate(names, source.roles, required=False).items():
            if source.roles[role] or place not in values:
                places[role] = place

        if source.id_column:
            is_required = not source.id_column_is_elsewhere
            places |= locate(names, {"id": source.id_column}, required=is_required)
        # A model's own features show the header, even if numbers name them.
        if not source.wanted:
            names_given = {**source.roles, "id": source.id_column}
            dictionary = source.dictionary if source.training else None
            self.check_is_header(places, names_given, source.known_ids, dictionary)
        if "id" not in places:
            place_of_ids = id_place(
                header=self.header if any(self.header) else names,
                body=self.rows,
                taken={*places.values(), *values},
                known_ids=source.known_ids,
                usual=source.remembered_id_column,
            )
            if place_of_ids is not None:
                places["id"] = place_of_ids
        return places

    def dataset(
        self,
        kind: str,
        values: np.ndarray,
        columns: list[str] | None,
        places: Mapping[str, int],
        **read: Any,
    ) -> Dataset:
        """Give one object for each row, with the text of the columns that have a role.

        `places` is what `roles` gave. `read` holds further fields of the reading.
        """
        text = {role: self.column(place) for role, place in places.items()}
        ids = text.pop("id", None)
        reading = columns_read(self.header, places, **read)
        return Dataset(kind, values, ids, columns, text, reading=reading)


def columns_read(
    header: Sequence[str], places: Mapping[str, int], **read: Any
) -> Reading:
    """Say which columns were used for what. `read` holds the reading's other fields."""
    used: dict[str, Any] = {}
    for role in ("id", "label", "group"):
        if role in places:
            used[f"{role}_column"] = header[places[role]]
    return Reading(**read, **used)


def expected_names(source: Source) -> list[str]:
    """Give the names by which the header of a request's table can be told."""
    named = [source.id_column, source.remembered_id_column, *source.roles.values()]
    named.extend(source.wanted or ())
    return [*LABEL_NAMES, *filter(None, named)]


def read_table(
    path: Path,
    limits: FileLimits,
    notes: Notes,
    expected: Collection[str],
    *,
    names: Collection[str] | None = (),
    is_ragged: bool = False,
) -> tuple[Grid, Iterator[Row]]:
    """Find the header of a table, and read its first rows.

    Parameters
    ----------
    path : Path
        A file in any format that `read_sheet` takes.
    limits : FileLimits
        The largest file to accept.
    notes : Notes
        Is told what was left out, in full only once all rows are read.
    expected : collection of str
        Names of columns, by which the header can be told.
    names : collection of str or None
        Closing rows of totals are left out, unless they bear one of these names. None
        keeps them all.
    is_ragged : bool
        Whether rows may differ in length.

    Returns
    -------
    grid : Grid
        The table with its first rows.
    rest : iterator of Row
        The remaining ones.
    """
    sheet = read_sheet(path, limits, notes=notes)
    rows = sheet.rows
    if names is not None:
        rows = without_summaries(rows, notes, keep=names)
    return find_header(rows, sheet.separator, expected, is_ragged=is_ragged)


def headings(
    paths: Iterable[Path], limits: FileLimits, expected: Collection[str] = ()
) -> list[str]:
    """Name all columns of those files that are tables."""
    names = []
    for path in paths:
        if path.is_dir():
            continue
        try:
            grid, _ = read_table(path, limits, Notes(), expected)
        except InvalidInputError:
            # It is no table, but FASTA or spectra, say.
            continue
        names += column_names(grid.header)
    return names


def find_header(
    rows: Iterator[Row],
    separator: str | None,
    expected: Collection[str],
    *,
    is_ragged: bool = False,
) -> tuple[Grid, Iterator[Row]]:
    """Do what `read_table` does, for rows that are already read from their file."""
    head, rest = peek(rows)
    if _is_fasta(head):
        raise InvalidInputError(
            "this is FASTA, not a table. Send a table, or send it as sequences."
        )
    header, first, body = split_header(head, expected, is_ragged=is_ragged)
    above = head[: head.index(first)]
    return Grid(header, body, separator, first, above), rest


def _is_fasta(head: list[Row]) -> bool:
    if not head[0].name.startswith(">"):
        return False
    return all(len(row.cells) == 1 for row in head if not row.name.startswith(">"))


def note_titles(grid: Grid, notes: Notes) -> None:
    """Note the rows above a table, which are left out."""
    count = len(grid.titles)
    if any(grid.header):
        notes.leave_rows(count, "above the table")
    else:
        # Without a header, they could have been objects.
        notes.leave_rows(count, "above the table, which has no header", warn=True)


def array_objects(kind: str, source: Source) -> Dataset | None:
    """Read a .npy file of objects x numbers. None for any other file."""
    array = read_npy(source.files[kind])
    if array is None:
        return None
    # Floats, signed and unsigned integers, and booleans.
    holds_reals = array.dtype.kind in "fiub"
    if array.ndim != 2 or not array.size or not holds_reals:
        raise InvalidInputError(
            f"the .npy array is {array.dtype} of shape {array.shape}; it needs rows of "
            "real numbers."
        )
    source.limits.check_shape(*array.shape)
    if array.dtype not in (np.float32, np.float64):
        # Single precision holds every value of up to two bytes exactly.
        array = array.astype(np.float64 if array.itemsize > 2 else np.float32)
    values = MissingCodes(source.missing_values).as_nan(array)
    reading = Reading(layout="a .npy array")
    return Dataset(kind, values, ids=None, columns=None, reading=reading)


def full_rows(
    rows: Iterable[Row], width: int, limits: FileLimits, *, may_end_early: bool
) -> Iterator[Row]:
    """Give the rows that are no comments, each filled up to `width` cells.

    A longer row is refused, and so is a shorter one unless rows `may_end_early`.
    """
    count = 0
    for row in rows:
        if row.is_comment:
            continue
        count += 1
        limits.check_shape(count, width - _SPARE_COLUMNS)
        if len(row.cells) > width or (row.width < width and not may_end_early):
            raise InvalidInputError(
                f"line {row.line}: row {quoted(row.name)} has {len(row.cells)} cells "
                f"where {width} are expected, so the table is ragged. Give every row "
                "every column, and quote cells that hold the separator."
            )
        row.cells.extend([""] * (width - len(row.cells)))
        yield row
