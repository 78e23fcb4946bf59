"""The one reader of tables: it finds the header and the columns with a role. Each kind then asks for its values."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.columns import (
    LABEL_NAMES,
    column_names,
    id_place,
    locate,
    split_header,
)
from protolvq.io.headers import holds_numbers, peek
from protolvq.io.margins import without_summaries
from protolvq.io.numbers import is_text
from protolvq.io.row import Row
from protolvq.io.sheet import read_npy, read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits, Source


@dataclass(frozen=True)
class Grid:
    """A table's rows below its header, which came from the row `first`. `above` are the rows before that."""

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
        return [
            row.cells[place].strip() if place < len(row.cells) else ""
            for row in self.rows
        ]

    def picked(self, places: Sequence[int]) -> Self:
        """Give the table of some columns."""
        rows = [
            Row(row.line, [row.cells[i] for i in places], len(places))
            for row in self.rows
        ]
        return replace(self, header=[self.header[i] for i in places], rows=rows)

    def completed(
        self,
        rest: Iterable[Row],
        check: Callable[[int], None],
        *,
        may_end_early: bool = False,
    ) -> Self:
        """Add the remaining rows, all as wide as the header. `check` sees their growing number, to refuse early."""
        kept: list[Row] = []
        for row in full_rows(
            chain(self.rows, rest),
            len(self.header),
            NO_LIMITS,
            may_end_early=may_end_early,
        ):
            kept.append(row)
            check(len(kept))
        if not kept:
            raise InvalidInputError(
                "there are no rows below the header. Send a table with its values."
            )
        return replace(self, rows=kept)

    def headerless(self) -> Self:
        """Give the table in which `first` is an object. So are rows of numbers above it, which gaps made narrow."""
        is_named = is_text(self.first.name)
        early = [
            row
            for row in self.titles
            if holds_numbers(row.cells[1:]) and is_text(row.name) == is_named
        ]
        rows, above = (
            [*early, self.first, *self.rows],
            [row for row in self.above if row not in early],
        )
        return replace(
            self,
            header=[""] * max(len(row.cells) for row in rows),
            rows=rows,
            above=above,
        )

    def roles(self, source: Source, values: Collection[int] = ()) -> dict[str, int]:
        """Find the columns that have a role, and that of the ids. Only a name can give a role to one of `values`."""
        names = column_names(self.header)
        places = locate(names, source.roles, required=False)
        places = {
            role: place
            for role, place in places.items()
            if source.roles[role] or place not in values
        }
        named = {"id": source.id_column} if source.id_column else {}
        places |= locate(names, named, required=not source.id_column_is_elsewhere)
        if "id" not in places:
            header, taken = (
                self.header if any(self.header) else names,
                {*places.values(), *values},
            )
            place = id_place(
                header, self.rows, taken, source.known_ids, source.remembered_id_column
            )
            places |= {} if place is None else {"id": place}
        return places

    def dataset(
        self,
        kind: str,
        values: np.ndarray,
        columns: list[str] | None,
        places: Mapping[str, int],
        **read: Any,
    ) -> Dataset:
        """Give objects, one for each row, with the ids and the text of the columns that have a role."""
        text = {role: self.column(place) for role, place in places.items()}
        reading = columns_read(self.header, places, **read)
        return Dataset(
            kind, values, text.pop("id", None), columns, text, reading=reading
        )


def columns_read(
    header: Sequence[str], places: Mapping[str, int], **read: Any
) -> Reading:
    """Say which columns were used for what. `read` holds the reading's other fields."""
    return Reading(
        **read,
        **{
            f"{role}_column": header[places[role]]
            for role in ("id", "label", "group")
            if role in places
        },
    )


def expected_names(source: Source) -> list[str]:
    """Give the names by which the header of a request's table can be told."""
    named = [
        source.id_column,
        source.remembered_id_column,
        *source.roles.values(),
        *(source.wanted or ()),
    ]
    return [*LABEL_NAMES, *filter(None, named)]


def read_table(
    path: Path,
    limits: FileLimits,
    notes: Notes,
    expected: Collection[str],
    *,
    names: Collection[str] | None = (),
    is_ragged: bool = False,
    unwrap: Callable[[Iterator[Row]], Iterator[Row]] = iter,
) -> tuple[Grid, Iterator[Row]]:
    """Give a table with its first rows, and the remaining ones.

    Closing rows of totals are left out, unless they bear one of `names`, or that is None. `unwrap` takes off what a
    particular tool writes around its table. With `is_ragged`, rows may differ in length.
    """
    rows, separator = read_sheet(path, limits, notes=notes)
    rows = unwrap(rows)
    head, rest = peek(rows if names is None else without_summaries(rows, notes, names))
    if head[0].name.startswith(">") and all(
        len(row.cells) == 1 for row in head if not row.name.startswith(">")
    ):
        raise InvalidInputError(
            "this is FASTA, not a table. Send a table, or send it as sequences."
        )
    header, (first, *body) = split_header(head, expected, is_ragged=is_ragged)
    return Grid(header, body, separator, first, head[: head.index(first)]), rest


def note_titles(grid: Grid, notes: Notes) -> None:
    """Note the rows above a table, which are left out. Without a header, they could have been objects."""
    is_headed = any(grid.header)
    notes.leave_rows(
        len(grid.titles),
        "above the table" + ", which has no header" * (not is_headed),
        warn=not is_headed,
    )


def array_objects(kind: str, source: Source) -> Dataset | None:
    """Read a .npy file of objects x numbers. None for any other file."""
    if (array := read_npy(source.files[kind])) is None:
        return None
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiub":
        raise InvalidInputError(
            f"the .npy array is {array.dtype} of shape {array.shape}; it needs rows of real numbers."
        )
    source.limits.check_shape(*array.shape)
    if array.dtype not in (np.float32, np.float64):
        array = array.astype(np.float64 if array.itemsize > 2 else np.float32)
    values = MissingCodes(source.missing_values).as_nan(array)
    return Dataset(kind, values, None, None, reading=Reading(layout="a .npy array"))


def full_rows(
    rows: Iterable[Row], width: int, limits: FileLimits, *, may_end_early: bool
) -> Iterator[Row]:
    """Give the rows that are no comments, each with `width` cells, and refuse ragged ones."""
    for count, row in enumerate((row for row in rows if not row.is_comment), start=1):
        limits.check_shape(count, width - 4)
        if len(row.cells) > width or (row.width < width and not may_end_early):
            raise InvalidInputError(
                f"line {row.line}: row {quoted(row.name)} has {len(row.cells)} cells where {width} are expected, so "
                "the table is ragged. Give every row every column, and quote cells that hold the separator."
            )
        row.cells.extend([""] * (width - len(row.cells)))
        yield row
